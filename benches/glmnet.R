# Holds one data set from benches/glmnet.py, and fits it again for each line of its input.
suppressMessages(library(glmnet))
setwd(commandArgs(trailingOnly = TRUE))
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
y <- numbers("y")
x <- if (file.exists("rows")) {
  Matrix::sparseMatrix(numbers("rows"), numbers("columns"), x = numbers("x"), dims = numbers("shape"))
} else {
  matrix(numbers("x"), nrow = length(y))
}
input <- file("stdin", "r")
while (length(readLines(input, 1))) {
  common <- list(x, y, family = "binomial", lambda = numbers("lambda"), standardize = FALSE)
  answer <- if (file.exists("folds")) {
    do.call(cv.glmnet, c(common, list(foldid = numbers("folds"))))$cvm
  } else {
    path <- coef(do.call(glmnet, c(common, thresh = numbers("thresh"), maxit = 1e7)))
    path[, ncol(path)]
  }
  writeBin(unname(answer), "answer")
  cat("done\n")
}
setwd(tempdir()) # The folder may be gone by now.
