test_that("an outlier is clipped, and without a rule the answers are base R's", {
  x <- c(1, 2, 3, 4, 100)
  expect_equal(c(rs_mean(x), rs_var(x), rs_sd(x)), c(2.8, 1.7, sqrt(1.7)))
  expect_equal(c(rs_mean(x, rule = NULL), rs_var(x, rule = NULL)), c(mean(x), var(x)))
  expect_equal(c(rs_median(x), rs_mad(x)), c(median(x), mad(x, constant = 1)))
  expect_equal(rs_mad(x, scale = "normal"), mad(x), tolerance = 1e-5)
  expect_identical(rs_mean(7), 7)
})

test_that("NA spreads unless na.rm, in every type and at any length", {
  for (x in list(c(1, NA, 0), c(1L, NA, 0L), c(TRUE, NA, FALSE), c(1, NaN, 0), rep(c(1, NA, 0), 5000))) {
    expect_true(identical(expect_silent(rs_mean(x)), NA_real_))
    expect_identical(expect_silent(rs_mean(x, na.rm = TRUE)), 0.5)
    expect_equal(expect_silent(rs_describe(x))$missing, length(x) / 3)
    expect_identical(expect_silent(rs_clean(x)), x)
    expect_false(any(expect_silent(rs_outliers(x))))
  }
  expect_warning(expect_identical(rs_mean(numeric()), NA_real_), "empty", class = "robuststat_runtime_warning")
  expect_identical(rs_clean(integer()), integer())
})

test_that("margins are those of apply()", {
  set.seed(1)
  x <- array(rnorm(6000), c(10, 20, 30), list(a = letters[1:10], b = NULL, c = paste0("c", 1:30)))
  for (margin in list(1, 2, 3, c(1, 3), c(3, 1), c(2, 3, 1), "c")) {
    expect_equal(rs_median(x, margin), apply(x, margin, median))
  }
  table <- rs_describe(x, c(3, 1), rule = NULL)
  expect_equal(table$mean[table$a == "b" & table$c == "c7"], mean(x["b", , "c7"]))
  expect_identical(rownames(rs_describe(x, 1)), letters[1:10])
  expect_identical(dimnames(rs_clean(x, 1)), dimnames(x))
  expect_identical(rs_mean(matrix(1:3, 1), 1), 2)
  expect_equal(rs_mean(1:1e5 + 0), mean(1:1e5))
  expect_equal(rs_mean(as.double(1:1e5)), mean(1:1e5))
  expect_refusal(rs_mean(x, 0), "margin must name distinct dimensions of x, from 1 to 3")
})

test_that("weights follow the slices", {
  x <- matrix(c(1, 2, 4, 8, 3, 5), 3)
  expect_equal(rs_mean(x, 2, weights = 1:3, rule = NULL), apply(x, 2, weighted.mean, 1:3))
  expect_equal(rs_mean(x, 1, weights = 1:2, rule = NULL), apply(x, 1, weighted.mean, 1:2))
  expect_equal(rs_mean(x, weights = 1:6, rule = NULL), weighted.mean(x, 1:6))
  expect_equal(rs_mean(data.frame(a = x[, 1], w = 1:3), weights = "w", rule = NULL), c(a = 17 / 6))
  expect_equal(rs_cov(cars, weights = 1:50), cov.wt(cars, 1:50)$cov)
  expect_equal(rs_cor(airquality[1:3], na.rm = TRUE), cor(airquality[1:3], use = "pairwise"))
  expect_refusal(rs_cor(1:3, 3:1), "cbind")
})

test_that("a data frame keeps its names, its types and its other columns", {
  x <- data.frame(n = c(1:4, 100L), v = c(1, 2, NaN, 4, 5), day = as.Date("2020-01-01") + 0:4, row.names = letters[1:5])
  expect_equal(rs_mean(x, na.rm = TRUE), c(n = 2.8, v = 3))
  expect_named(rs_median(x, 1), letters[1:5])
  expect_identical(rs_median(x, integer(), na.rm = TRUE), 3)
  expect_identical(attr(rs_describe(x), "skipped"), "day")
  expect_identical(rs_clean(x), transform(x, n = c(1:4, 4L)))
  removed <- rs_clean(x, rule = "mad")
  expect_true(identical(removed$n, c(1, 2, 3, 4, NA)) && identical(removed$v, x$v))
  expect_identical(which(as.matrix(rs_outliers(x))), 5L)
  expect_identical(rs_clean(ts(c(1, 2, 3, 4, 100), start = 2000)), ts(c(1, 2, 3, 4, 4), start = 2000))
})

test_that("what holds no numbers is refused by name", {
  expect_refusal(rs_mean(factor(1:3)), "x must hold numbers, but is a factor")
  expect_refusal(rs_mean(Sys.Date()), "dates")
  expect_refusal(rs_mean(Sys.Date() - Sys.Date()), "durations")
  expect_refusal(rs_mean("1"), "text")
  expect_refusal(rs_mean(1i), "complex")
  expect_refusal(rs_mean(list(1)), "list")
  expect_refusal(rs_mean(NULL), "NULL")
  expect_refusal(rs_mean(iris[5]), "no numeric column")
  expect_refusal(rs_mean(1:3, na.rm = NA), "na.rm must be TRUE or FALSE")
  expect_refusal(rs_mean(1:3, rule = NA_character_), "rule must not be NA")
  expect_refusal(rs_mean(1:3, trim = 0.1), "trim")
  expect_refusal(rs_mean(1:3, NULL, "mad"), "must be named")
})

test_that("integer64 is read as numbers", {
  x <- integer64(c(0, -1, 2, NA, 0), c(5, -3, 1, 0, NA))
  expect_identical(rs_clean(x, rule = NULL), c(5, -3, 2^33 + 1, NA, 2^31))
})

test_that("rules take options, and can be written in R", {
  x <- c(-100, 1:8, 100)
  expect_identical(which(rs_outliers(x, rule = rs_winsorize(0.1, side = "upper"))), 10L)
  expect_identical(range(rs_clean(x, rule = function(values) c(0, 9))), c(0, 9))
  expect_identical(rs_mean(x, rule = rs_rule(function(values) c(0, 9), "remove")), 4.5)
  upper <- function(rule) rs_describe(rivers, rule = rule)$upper
  expect_gt(upper(rs_mad_removal(distribution = "t", df = 3)), upper("mad"))
  expect_refusal(rs_impact_clipping(core = 2), "core must lie in")
  expect_output(print(rs_winsorize(0.1)), "Winsorize\\(fraction=0.1")
})

test_that("a clipper matches columns by name", {
  clipper <- rs_clipper(data.frame(a = c(1:4, 100), b = 11:15))
  new <- data.frame(b = c(0, NA), id = c("p", "q"), a = c(70, 2))
  expect_identical(predict(clipper, new), transform(new, b = c(11, NA), a = c(4, 2)))
  expect_refusal(predict(clipper, new[1:2]), "lacks the columns a")
})

test_that("dplyr's groups and tibbles work", {
  skip_if_not_installed("dplyr")
  grouped <- dplyr::group_by(tibble::tibble(g = rep(1:2, each = 5), v = c(1:4, 100, 1:5)), g)
  expect_equal(dplyr::summarise(grouped, m = rs_mean(v))$m, c(2.8, 3))
  expect_equal(dplyr::summarise(grouped, rs_describe(v))$n_high, c(1, 0))
  expect_equal(dplyr::mutate(grouped, v = rs_clean(v))$v, c(1:4, 4, 1:5))
  expect_s3_class(rs_clean(dplyr::ungroup(grouped)), "tbl_df")
  expect_identical(dplyr::group_vars(rs_clean(grouped)), "g")
})

test_that("data.table's groups work, and a cleaned table shares nothing", {
  skip_if_not_installed("data.table")
  table <- data.table::data.table(g = rep(c("a", "b"), each = 5), v = c(1:4, 100, 1:5))
  as_user <- function(code) eval(substitute(code), list(table = table), globalenv())
  expect_equal(as_user(table[, robuststat::rs_describe(v), by = "g"])$mean, c(2.8, 3))
  cleaned <- rs_clean(table)
  expect_silent(data.table::set(cleaned, 1L, "g", "changed"))
  expect_silent(data.table::set(cleaned, j = "new", value = 1))
  expect_identical(table$g[[1]], "a")
})

test_that("a long result, written into R's memory, tells NA from NaN and leaves its input alone", {
  x <- rep_len(c(1, 2, 3, 4, 5), 1e6)
  x[1:3] <- c(NA, NaN, 1e9)
  before <- x + 0
  expect_identical(rs_clean(x), replace(x, 3, 5))
  removed <- rs_clean(x, rule = "mad")
  expect_identical(which(is.na(removed)), 1:3)
  expect_identical(which(is.nan(removed)), 2L)
  expect_identical(which(rs_outliers(x)), 3L)
  expect_identical(x, before)
})
