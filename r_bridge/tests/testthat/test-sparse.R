sparse_data <- function() {
  set.seed(1)
  x <- matrix(rnorm(80 * 6), 80, dimnames = list(NULL, letters[1:6]))
  y <- 3 * x[, 1] + 3 * x[, 2] + rnorm(80, sd = 0.1)
  y[1:4] <- 500
  data.frame(x, y)
}

test_that("rs_elastic_net ignores outliers, and takes groups and fusion", {
  data <- sparse_data()
  expect_equal(unname(coef(rs_elastic_net(y ~ ., data))), c(0, 3, 3, 0, 0, 0, 0), tolerance = 0.05)
  grouped <- rs_elastic_net(y ~ ., data, alpha = 0.5, groups = c("u", "u", "u", "v", "v", "v"))
  expect_equal(unname(coef(grouped)[-1] != 0), rep(c(TRUE, FALSE), each = 3))
  fused <- coef(rs_elastic_net(y ~ ., data, alpha = 100, fusion = 1))
  expect_length(unique(fused[-1]), 1)
  expect_error(rs_elastic_net(y ~ ., data, groups = 1:2), "groups")
})

test_that("rs_elastic_net takes edges and a budget, and copes with unlike units", {
  data <- sparse_data()
  linked <- rs_elastic_net(y ~ ., data, alpha = 0.5, edges = rbind(c(1, 2), c(2, 6)))
  expect_equal(which(coef(linked) != 0)[-1], c(a = 2, b = 3))
  expect_equal(sum(abs(coef(rs_elastic_net(y ~ ., data, budget = 2))[-1])), 2, tolerance = 1e-6)
  expect_error(rs_elastic_net(y ~ ., data, edges = rbind(c(0, 1))), "edges")
  data$a <- data$a / 1e4
  expect_true(rs_elastic_net(y ~ ., data)$standardized)
})

test_that("rs_path gives the fit at each strength", {
  fit <- rs_elastic_net(y ~ ., sparse_data(), alpha = 0.5)
  expect_equal(rs_path(fit, c(2, 0.5))$coefficients[2, ], coef(fit), tolerance = 1e-6)
  expect_equal(rs_path(fit, 0.5)$coefficients[1, ], coef(fit), tolerance = 1e-6)
  expect_length(rs_path(fit)$alphas, 100)
})

test_that("rs_subset is lm on the chosen columns", {
  fit <- rs_subset(mpg ~ ., mtcars, criterion = "bic", harshness = 0)
  peer <- lm(reformulate(names(mtcars)[-1][fit$support], "mpg"), mtcars)
  expect_equal(coef(fit)[coef(fit) != 0], coef(peer))
  expect_equal(which(rs_subset(y ~ ., sparse_data(), criterion = 16)$support), 1:2)
})

test_that("rs_structural_risk adds the penalty", {
  expect_equal(rs_structural_risk(c(a = 2, b = 1), c(1, 4), 100, alpha = 10, penalty = "sqrt"), c(a = 3, b = 3))
  expect_equal(rs_structural_risk(c(2, 1), 1:2, 10, alpha = 1, penalty = function(n, k) k / n), c(2.1, 1.2))
})

test_that("rs_tune_harshness refits under the weights that it chooses", {
  data <- sparse_data()
  tuned <- rs_tune_harshness(rs_generalized_ridge(y ~ ., data, alpha = 0), abs(data$y - median(data$y)))
  expect_lt(max(tuned$weights[1:4]), 1e-4)
  expect_lt(tuned$error, tuned$unweighted_error / 100)
  expect_gt(tuned$harshness, 0)
  expect_equal(coef(tuned$fit), coef(lm(y ~ ., data, weights = tuned$weights)))
  expect_equal(weights(tuned$fit), tuned$weights, ignore_attr = TRUE)
})
