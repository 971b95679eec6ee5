# Prints r_answers.txt. public_tables.py runs it in a folder that holds the tables.
suppressMessages({ library(glmnet); library(logistf) })
cat("# From r_answers.R, with R", format(getRversion()), "glmnet", format(packageVersion("glmnet")),
    "and logistf", format(packageVersion("logistf")), "\n")

say <- function(name, part, values) {
  cat(paste0(name, ".", part), sprintf("%.12g", values), fill = 1e6)
}

read <- function(name) {
  data <- read.csv(paste0(name, ".csv"))
  x <- as.matrix(data[setdiff(names(data), c("y", "offset", "weight"))])
  or <- function(values, default) if (is.null(values)) rep(default, nrow(x)) else values
  list(x = x, y = data$y, known = or(data$offset, 0), count = or(data$weight, 1))
}

for (name in c("spector", "election", "smoking")) {
  d <- read(name)
  control <- glm.control(epsilon = 1e-14, maxit = 100)
  fit <- function(x) {
    # glm's covariance is that of the step before its last, so it runs again from its own answer.
    once <- function(start) glm(d$y ~ x, binomial, weights = d$count, offset = d$known,
                                start = start, control = control)
    once(coef(once(NULL)))
  }
  full <- fit(d$x)
  say(name, "glm.coef", coef(full))
  say(name, "glm.covariance", vcov(full))
  say(name, "glm.deviances", c(full$deviance, full$null.deviance, fit(d$x[, 1:2])$deviance))
}

control <- logistf.control(maxit = 5000, lconv = 1e-11, gconv = 1e-9, xconv = 1e-9)
profile <- logistpl.control(maxit = 5000, lconv = 1e-9, xconv = 1e-8)
for (name in c("spector", "election", "smoking", "rare", "setosa")) {
  d <- read(name)
  fit <- function(x) {
    data <- data.frame(y = d$y, x, known = d$known, count = d$count)
    logistf(reformulate(colnames(x), "y"), data, weights = count, offset = known,
            control = control, plcontrol = profile)
  }
  full <- fit(d$x)
  say(name, "logistf.coef", coef(full))
  say(name, "logistf.std_err", sqrt(diag(vcov(full))))
  say(name, "logistf.p_value", full$prob)
  say(name, "logistf.ci_low", full$ci.lower)
  say(name, "logistf.ci_high", full$ci.upper)
  say(name, "logistf.likelihoods", full$loglik[c("full", "null")])
  say(name, "logistf.against_first", anova(full, fit(d$x[, 1, drop = FALSE]), method = "PLR")$chisq)
}

# glmnet minimises the mean loss, and rescales the factors to a mean of 1.
factors <- c(3, 0, 1, 40, 0.5, 2)
low <- c(0, -Inf, -0.4, -Inf, -Inf, -0.01)
high <- c(Inf, 0.9, Inf, 0, Inf, 0.02)
net <- function(d, C, l1_ratio, ...) {
  glmnet(d$x, d$y, alpha = l1_ratio, lambda = mean(factors) / (C * nrow(d$x)), standardize = FALSE,
         penalty.factor = factors, control = list(thresh = 1e-22, maxit = 1e7), ...)
}
for (l1_ratio in c(0, 0.5, 1)) {
  d <- read("election")
  free <- net(d, 0.05, l1_ratio, family = "binomial", offset = d$known)
  say("election", paste0("glmnet.", l1_ratio), as.vector(coef(free)))
  bounded <- net(d, 0.05, l1_ratio, family = "binomial", offset = d$known,
                 lower.limits = low, upper.limits = high)
  say("election", paste0("glmnet.bounded.", l1_ratio), as.vector(coef(bounded)))
  d <- read("parties")
  softmax <- net(d, 0.05, l1_ratio, family = "multinomial", offset = outer(d$x[, "age"]^2, 0:2) / 5000)
  say("parties", paste0("glmnet.", l1_ratio),
      predict(softmax, d$x[1:8, ], newoffset = matrix(0, 8, 3), type = "response"))
}

# Whole terms. car's tables have a row for each, in the formula's order.
voters <- read.csv("election.csv")
voters$school <- cut(voters$educ, c(0, 3, 5, 7))
voters$view <- cut(voters$selfLR, c(0, 3, 4, 7))
settled <- function(formula) {
  control <- glm.control(epsilon = 1e-14, maxit = 100)
  glm(formula, binomial, voters, start = coef(glm(formula, binomial, voters)), control = control)
}
additive <- settled(y ~ age + school + view + selfLR)
say("election", "drop1", drop1(additive, test = "LRT")$LRT[-1])
say("election", "vif", car::vif(additive)[, "GVIF"])
crossed <- settled(y ~ age + school * view)
say("election", "anova.lr", car::Anova(crossed, type = 2, test.statistic = "LR")[, "LR Chisq"])
hc0 <- crossprod((model.matrix(crossed) * residuals(crossed, "response")) %*% vcov(crossed))
say("election", "anova.hc0", car::Anova(crossed, type = 2, test.statistic = "Wald", vcov. = hc0)$Chisq)
few <- voters[seq(1, nrow(voters), 16), ]
say("election", "logistf.drop1",
    drop1(logistf(y ~ age + school + view, few, control = control, pl = FALSE), data = few)[, "ChiSq"])
