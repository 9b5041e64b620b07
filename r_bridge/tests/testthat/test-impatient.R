impatient_data <- function() {
  set.seed(1)
  data <- data.frame(a = rnorm(150), b = rnorm(150))
  data$y <- 1 + 2 * data$a - 3 * data$b + rnorm(150, sd = 0.05)
  data
}

test_that("rs_impatient ignores outliers, and keeps to bounds and constraints", {
  data <- impatient_data()
  data$y[1:4] <- 500
  expect_equal(unname(coef(rs_impatient(y ~ ., data))), c(1, 2, -3), tolerance = 0.02)
  expect_equal(coef(rs_impatient(y ~ ., data, lower = 0))[["b"]], 0)
  expect_equal(sum(coef(rs_impatient(y ~ ., data, constraints = list(c(1, 1), 0, 0)))[-1]), 0)
})

test_that("rs_impatient takes a kernel, and a loss written in R", {
  data <- impatient_data()
  expect_lt(sd(residuals(rs_impatient(sin(2 * a) ~ a, data, kernel = "rbf", tol = 0.01))), 0.1)
  fit <- rs_impatient(y ~ ., data, loss = function(y, s) rbind((s - y)^2, 2 * (s - y)))
  expect_equal(unname(coef(fit)), c(1, 2, -3), tolerance = 0.02)
})

test_that("rs_impatient_classifier keeps the labels and their order", {
  fit <- unserialize(serialize(rs_impatient_classifier(Species ~ ., iris), NULL))
  expect_gt(mean(fitted(fit) == iris$Species), 0.9)
  expect_equal(colnames(coef(fit)), levels(iris$Species))
  expect_equal(unname(rowSums(predict(fit, iris[1:2, ], type = "prob"))), c(1, 1))
  data <- impatient_data()
  side <- factor(ifelse(data$a > 0, "up", "down"), c("up", "down"))
  two <- rs_impatient_classifier(data[c("a", "b")], side, loss = "hinge")
  expect_equal(unname(predict(two, data.frame(b = 0, a = c(2, NA, -2)))), factor(c("up", NA, "down"), levels(side)))
  expect_lt(coef(two)["a", "down"], 0)
  expect_error(predict(two, type = "prob"), "logistic")
})
