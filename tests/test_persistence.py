import copy
import io
import json
import os
import pickle
import re
import zipfile

import ferrofit
import joblib
import numpy as np
import pytest
import skops.io
from helpers import answers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from stored_models import ARRAY, LABELS, STORED, cases


def through_file(model, path):
    ferrofit.save(model, path)
    return ferrofit.load(path)


def through_memory_map(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


def through_skops(model, path):
    skops.io.dump(model, path)
    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


ROUTES = {
    "file": through_file,
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "deepcopy": lambda model, _: copy.deepcopy(model),
    "memory map": through_memory_map,
    "skops": through_skops,
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", cases())
def test_a_round_trip_keeps_every_bit(route, name, tmp_path):
    model, X = cases()[name]
    restored = ROUTES[route](model.fit(X, LABELS), tmp_path / "model")
    assert repr(restored) == repr(model)
    assert vars(restored).keys() == vars(model).keys()
    assert_array_equal(answers(restored, X), answers(model, X))
    assert_array_equal(restored.predict(X), model.predict(X))
    if hasattr(model, "partial_fit"):
        continued = [each.partial_fit(X[:50], LABELS[:50]) for each in (restored, model)]
        assert_array_equal(*(each.predict_proba(X) for each in continued))


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (ferrofit.SVC(kernel="precomputed"), rbf_kernel(ARRAY)),
        (ferrofit.SVC(random_state=np.random.RandomState(1), C=np.float32(2)), ARRAY),
        (ferrofit.LogisticRegressionCV(Cs=np.array([1.0]), use_legacy_attributes=True), ARRAY),
        (ferrofit.LogisticRegressionCV(cv=[(np.arange(99), np.arange(99, 240))]), ARRAY),
    ],
)
@pytest.mark.parametrize(
    "labels", [LABELS.astype(object), LABELS == "ant", 1.0 * (LABELS == "ant")]
)
def test_other_parameters_and_labels(model, X, labels, tmp_path):
    model = clone(model).fit(X, labels)
    restored = through_file(model, tmp_path / "model")
    assert_array_equal(restored.predict(X), model.predict(X), strict=True)


def test_sparse_coefficients_stay_sparse(tmp_path):
    model = ferrofit.LogisticRegression(l1_ratio=1, C=0.05).fit(ARRAY, LABELS).sparsify()
    assert (through_file(model, tmp_path / "model").coef_ != model.coef_).nnz == 0


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", cases())
def test_stored_models_of_every_format_open(folder, name):
    if not (folder / f"{name}.npz").exists():
        pytest.skip("the model came after this format")
    fresh, X = cases()[name]
    stored = np.load(folder / "answers.npz")[name]
    pickled = pickle.loads((folder / f"{name}.pickle").read_bytes())
    for model in (ferrofit.load(folder / f"{name}.npz"), pickled):
        assert repr(model) == repr(fresh)
        assert name == "one_class" or model.classes_.tolist() == ["ant", "bee", "cat"]
        assert_allclose(answers(model, X[:12]), stored, atol=1e-8)
        assert model.get_params().keys() == fresh.get_params().keys()
        assert vars(model).keys() == vars(fresh.fit(X, LABELS)).keys()
        # A `WeightedNB` before format 3 came from another recipe, which a new fit does not follow.
        is_outdated = name == "weighted" and folder.name == "format_2"
        refitted = answers(fresh, X[:12]) if is_outdated else stored
        assert_allclose(answers(clone(model).fit(X, LABELS), X[:12]), refitted, atol=1e-4)
        if hasattr(model, "partial_fit"):
            expected = fresh.fit(X, LABELS).partial_fit(X, LABELS).predict_proba(X)
            assert_allclose(model.partial_fit(X, LABELS).predict_proba(X), expected, atol=1e-8)


def test_models_from_before_alpha_have_it(tmp_path):
    pickled = pickle.loads((STORED / "format_1/logistic_cv.pickle").read_bytes())
    for model in (ferrofit.load(STORED / "format_1/logistic_cv.npz"), pickled):
        model = through_file(model, tmp_path / "model")
        assert (model.alphas, model.solver_, model.alpha_) == (10, "lbfgs", 1 / model.C_)
        assert_allclose(model.alphas_, [1e4, 1e-4])


def members_of(name):
    with zipfile.ZipFile(min(STORED.glob(f"*/{name}.npz"))) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["kernel", "svc_sparse"])
def test_cut_and_flipped_files_never_load_wrongly(name, tmp_path):
    whole, path = (STORED / "format_1" / f"{name}.npz").read_bytes(), tmp_path / "model"
    X, expected = cases()[name][1][:12], np.load(STORED / "format_1/answers.npz")[name]
    for place in range(0, len(whole), len(whole) // 150):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="not a usable ferrofit model"):
            ferrofit.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            model = ferrofit.load(path)
        except ValueError:
            continue
        assert_allclose(model.predict_proba(X), expected, atol=1e-8)


@pytest.mark.parametrize("name", cases())
def test_an_array_of_the_wrong_length_is_refused(name, tmp_path):
    members = members_of(name)
    # A zone may have any number of changes of its clocks.
    zones = re.findall(r'"_zones"[:,] ?\{"array": ?"(\d+)"', members["header.json"].decode())
    for member in members.keys() - {"header.json", *(f"{own}.npy" for own in zones)}:
        if not len(array := np.load(io.BytesIO(members[member]))):
            continue
        shorter = as_npy(array[:-1])
        with pytest.raises(ValueError, match="not a usable"):
            ferrofit.load(write_members(tmp_path / "model", {**members, member: shorter}))


@pytest.mark.parametrize("name", cases())
def test_a_corrupt_size_is_not_believed(name, tmp_path):
    model, X = cases()[name]
    ferrofit.save(model.fit(X, LABELS), path := tmp_path / "model")
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    header = json.loads(members["header.json"])
    header["model"]["state"]["n_features_in_"] = 10**12
    edits = [{"header.json": json.dumps(header)}]
    for member in (member for member in members if member.endswith(".npy")):
        array = np.load(io.BytesIO(members[member]))
        if array.dtype.kind in "iu" and array.any():
            edits += [
                {member: as_npy(wrong)} for wrong in (-array, array << 8 * array.itemsize - 18)
            ]
    for edit in edits:
        try:
            loaded = ferrofit.load(write_members(path, members | edit))
        except ValueError:
            continue
        # Such as `n_iter_` only describe the fit.
        assert_array_equal(answers(loaded, X), answers(model, X))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header: header.update(format=99), "format 99.*upgrade"),
        (lambda header: header["model"].update({"class": "Popen"}), "no 'Popen'"),
        (lambda header: header["model"]["state"].pop("theta_"), "theta_"),
        (lambda header: header["model"]["state"].update(predict=1), "not fitted attributes"),
        (lambda header: header["model"]["state"].update(n_features_in_=10**12), "shape"),
        (lambda header: header["model"]["params"].update(min_std={"eval": "1"}), "known kind"),
    ],
)
def test_an_inconsistent_header_is_refused(edit, message, tmp_path):
    members = members_of("gaussian")
    edit(header := json.loads(members["header.json"]))
    with pytest.raises(ValueError, match=message):
        ferrofit.load(
            write_members(tmp_path / "model", {**members, "header.json": json.dumps(header)})
        )


def test_nothing_large_is_allocated_and_nothing_is_unpickled(tmp_path):
    members, claim = members_of("gaussian"), io.BytesIO()
    np.lib.format.write_array_header_1_0(
        claim, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    )
    for content, message in [
        (claim.getvalue(), "not as long"),
        (as_npy(np.array([print])), "plain data"),
    ]:
        with pytest.raises(ValueError, match=message):
            ferrofit.load(write_members(tmp_path / "model", {**members, "0.npy": content}))
    with pytest.raises(ValueError, match="compressed"):
        ferrofit.load(write_members(tmp_path / "model", members, zipfile.ZIP_DEFLATED))


def test_a_pickle_from_a_later_format_is_refused():
    with pytest.raises(ValueError, match="upgrade"):
        ferrofit.GaussianNB().__setstate__({"_format": 99})


def test_a_callable_is_refused_with_its_cure(tmp_path):
    model = ferrofit.KernelNB(bandwidth=np.std).fit(ARRAY, LABELS)
    with pytest.raises(ValueError, match=r"bandwidth holds a callable.*set_params"):
        ferrofit.save(model, tmp_path / "model")
    restored = through_file(model.set_params(bandwidth=model.bandwidth_), tmp_path / "model")
    assert_array_equal(restored.predict_proba(ARRAY), model.predict_proba(ARRAY))
    with pytest.raises(ValueError, match=r"kernel holds a callable.*pickle"):
        ferrofit.save(ferrofit.SVC(kernel=rbf_kernel).fit(ARRAY, LABELS), tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    model, path = ferrofit.GaussianNB().fit(ARRAY, LABELS), tmp_path / "model"
    path.write_text("old")

    def fill_disk(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", fill_disk)
    for bad, error in [
        (model, OSError),
        (ferrofit.SVC(), NotFittedError),
        (make_pipeline(model), TypeError),
    ]:
        with pytest.raises(error):
            ferrofit.save(bad, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_model_that_would_not_load_is_not_saved(tmp_path):
    model = ferrofit.GaussianNB().fit(ARRAY, LABELS)
    model.var_[0, 0] = np.nan
    with pytest.raises(ValueError, match="not saved"):
        ferrofit.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["mixed", "weighted"])
def test_older_files_that_refuse_unknown_categories_open(name, tmp_path):
    with zipfile.ZipFile(STORED / f"format_2/{name}.npz") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    header = json.loads(members["header.json"])
    header["model"]["params"]["handle_unknown"] = "error"
    path = write_members(tmp_path / "model", {**members, "header.json": json.dumps(header)})
    model, rows = ferrofit.load(path), cases()[name][1][:12]
    assert_allclose(answers(model, rows), np.load(STORED / "format_2/answers.npz")[name], atol=1e-8)
    with pytest.raises(ValueError, match="'word' holds 'z'"):
        model.predict(rows.assign(word="z"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_save_does_not_replace_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        ferrofit.save(ferrofit.GaussianNB().fit(ARRAY, LABELS), pipe)
    assert pipe.is_fifo()
