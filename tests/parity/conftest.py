import pytest
from ferrofit.__main__ import main


@pytest.fixture
def parity(capsys, monkeypatch):
    monkeypatch.setattr("ferrofit._parity.compare._timed", lambda call: (1.0, call()))

    def run(*arguments):
        status = main(["parity", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def csv(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return path

    return write
