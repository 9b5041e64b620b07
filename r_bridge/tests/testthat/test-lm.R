data <- dirty_data()

test_that("bad rows lose their weight", {
  fit <- rs_lm(y ~ x + g + offset(exposure), data)
  expect_equal(coef(fit), coef(lm(y ~ x + g + offset(exposure), data[-(1:3), ])), tolerance = 0.01)
  expect_setequal(rs_downweighted(fit)$row, 1:3)
  expect_lt(max(weights(fit, "robustness")[1:3]), 0.01)
  expect_null(weights(fit))
  expect_output(print(fit), "gb")
  expect_output(print(summary(fit)), "Rows under half weight: 3 of 90")
  pdf(NULL)
  on.exit(dev.off())
  expect_identical(plot(fit, main = "title"), fit)
})

test_that("without reweighting every method agrees with lm()", {
  data$x[c(5, 20)] <- NA
  data$text <- rep(c("p", "q"), 45)
  new <- transform(data[4:8, ], g = as.character(g))
  calls <- expression(
    lm(y ~ x * g + text, data),
    lm(log(y + 20) ~ poly(z, 2) + x + offset(exposure), data, weights = w, na.action = na.exclude),
    lm(y ~ 0 + g + x, data, subset = z > 1.2, offset = 2 * exposure),
    lm(y ~ g + I(z > 1.5), data, contrasts = list(g = "contr.sum")),
    lm(y ~ 1, data)
  )
  for (call in calls) {
    plain <- eval(call)
    call[[1]] <- quote(rs_lm)
    call$harshness <- 0
    fit <- eval(call)
    methods <- c(coef, vcov, confint, fitted, residuals, nobs, sigma, df.residual, formula, model.matrix, predict)
    for (method in methods) expect_equal(method(fit), method(plain))
    expect_equal(unname(weights(fit)), unname(weights(plain)))
    expect_equal(model.frame(fit), model.frame(plain))
    expect_equal(coef(summary(fit)), coef(summary(plain)))
    expect_equal(predict(fit, new), predict(plain, new))
    expect_equal(unname(predict(fit, new, se.fit = TRUE)$se.fit), unname(predict(plain, new, se.fit = TRUE)$se.fit))
    for (kind in c("confidence", "prediction")) {
      expect_equal(
        predict(fit, new, interval = kind, level = 0.9, weights = ~w),
        predict(plain, new, interval = kind, level = 0.9, weights = ~w)
      )
    }
  }
})

test_that("variables are found where lm() finds them", {
  inside <- function(rows) {
    k <- 2
    precision <- rows$w
    fit <- rs_lm(y ~ I(k * x), rows, weights = precision)
    coef(update(fit, . ~ . + g))
  }
  expect_equal(unname(inside(data)), unname(coef(rs_lm(y ~ I(2 * x) + g, data, weights = w))))
  expect_equal(with(data, coef(rs_lm(y ~ x))), coef(rs_lm("y ~ x", data)))
  data$big <- integer64(0, 1:90)
  expect_equal(unname(coef(rs_lm(y ~ big, data))), unname(coef(rs_lm(y ~ seq_len(90), data))))
})

test_that("aliased terms, clusters and penalties are handled", {
  fit <- rs_lm(y ~ x + I(2 * x), data)
  expect_identical(unname(is.na(coef(fit))), c(FALSE, FALSE, TRUE))
  expect_identical(dim(vcov(fit, complete = FALSE)), c(2L, 2L))
  expect_output(print(summary(fit)), "singularities: I\\(2 \\* x\\)")
  clustered <- rs_lm(y ~ x, data, cov_type = "cluster", groups = g)
  expect_gt(vcov(clustered)[1, 1], 5 * vcov(fit)[1, 1])
  penalised <- rs_lm(y ~ x, data, alpha = 10)
  expect_refusal(confint(penalised), "alpha=0")
  expect_refusal(predict(penalised, se.fit = TRUE), "alpha=0")
  expect_output(print(summary(penalised)), "without standard errors")
})

test_that("bad models and bad new data are refused", {
  fit <- rs_lm(y ~ x + g, data)
  expect_error(predict(fit, data.frame(x = 1, g = "d")), "new level")
  expect_error(predict(fit, data.frame(x = c("1", "2"), g = "a")), "type")
  expect_length(predict(fit, data[0, ]), 0)
  expect_refusal(rs_lm(g ~ x, data), "response must hold numbers, but is a factor")
  expect_refusal(rs_lm(~x, data), "no response")
  expect_refusal(rs_lm(cbind(y, z) ~ x, data), "rs_fit_many")
  expect_refusal(rs_lm(y ~ x, data, subset = z > 9), "No rows")
  expect_refusal(rs_lm(y ~ x, data, weights = -w), "negative")
  expect_refusal(confint(fit, level = 95), "level")
  expect_error(rs_lm(Ozone ~ Wind, airquality, na.action = na.fail), "missing values")
})

test_that("tidy, glance and augment line up with the data", {
  skip_if_not_installed("generics")
  data$x[10] <- NA
  fit <- rs_lm(y ~ x + g + exposure, data)
  expect_equal(generics::tidy(fit, conf.int = TRUE)$conf.low, unname(confint(fit)[, 1]))
  expect_equal(unlist(generics::glance(fit)[c("nobs", "n.downweighted")]), c(nobs = 89, n.downweighted = 3))
  expect_equal(generics::augment(fit)$.resid, unname(residuals(fit)))
  whole <- generics::augment(fit, data, se_fit = TRUE, interval = "confidence")
  expect_identical(which(is.na(whole$.lower)), 10L)
  expect_equal(whole$.resid, generics::augment(fit, newdata = data)$.resid)
})

test_that("many fits are those of rs_lm()", {
  data$z[7] <- NA
  fits <- rs_fit_many(data["x"], data[c("y", "z")])
  single <- rs_lm(z ~ x, data)
  expect_equal(coef(fits)["z", ], coef(single))
  expect_equal(unname(confint(fits)["z", , ]), unname(confint(single)))
  expect_identical(fits$nobs, c(y = 90L, z = 89L))
  expect_equal(as.data.frame(fits)$std.error[3:4], unname(sqrt(diag(vcov(single)))))
  expect_equal(coef(rs_fit_many(model.matrix(~x, data), data[c("y", "z")])), coef(fits))
  expect_output(print(fits), "2 of 2 fits")

  data$g <- factor(data$g, c("c", "a"))
  grouped <- rs_fit_many(data[c("x", "g")], data$y, by = "g")
  expect_identical(grouped$keys$g, factor(c("c", "a", NA), c("c", "a")))
  expect_equal(coef(grouped)["a", ], coef(rs_lm(y ~ x, data, subset = g == "a")))
  expect_length(rs_fit_many(data$x, data$y, by = integer64(2^30, rep(1:2, 45)))$status, 2)
  expect_refusal(rs_fit_many(data[c("x", "g")], data$y), "Column 'g' of x is a factor or text")
})
