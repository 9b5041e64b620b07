test_that("groups are judged alone, as by tapply() and ave()", {
  data <- dirty_data()
  data$g <- factor(data$g, c("c", "b", "a"))
  expect_equal(rs_mean(data$y, by = data$g), c(tapply(data$y, data$g, rs_mean)))
  expect_equal(rs_sd(data, by = "g", weights = "w")["b", ], rs_sd(data[data$g == "b", ], weights = "w"))
  expect_equal(rs_clean(data, by = "g")$y, ave(data$y, data$g, FUN = rs_clean))
  expect_identical(which(rs_outliers(data$y, by = data$g)), 1:3)
  table <- rs_describe(data[c("x", "y")], by = list(g = data$g, high = data$z > 1.5))
  row <- table$g == "a" & table$high & table$column == "y"
  expect_equal(table$mean[row], rs_mean(data$y[data$g == "a" & data$z > 1.5]))
  expect_identical(rs_describe(1:4, by = c("b", NA, "a", "b"))$group, c("a", "b", NA))
  expect_refusal(rs_mean(data, by = "gg"), "does not have: gg")
  expect_refusal(rs_mean(data, 1, by = "g"), "leave margin out")
})

test_that("without a rule a comparison is Welch's test", {
  data <- transform(PlantGrowth, twice = 2 * weight)
  found <- rs_compare(data, by = "group", control = "trt1", rule = NULL, conf.level = 0.9)
  welch <- t.test(data$twice[21:30], data$twice[11:20], conf.level = 0.9)
  row <- found[found$group == "trt2" & found$column == "twice", ]
  expect_equal(c(row$low, row$high, row$pvalue), c(welch$conf.int, welch$p.value))
  expect_refusal(rs_compare(data, by = "group", control = "none"), "ctrl, trt1, trt2")
})

test_that("merged streams give the summary of the whole", {
  data <- dirty_data()[c("x", "y", "g")]
  data$g[9:12] <- NA
  for (by in list(NULL, "g")) {
    parts <- lapply(split(data, rep(1:2, 45)), function(chunk) update(rs_stream(), chunk, by = by))
    found <- summary(Reduce(merge, parts, rs_stream()))
    expect_equal(found[c("count", "mean")], rs_describe(data, by = by)[c("count", "mean")])
  }
  expect_identical(unique(found$group), c("a", "b", "c", NA))
  expect_equal(summary(update(rs_stream(), data$y))$mean, rs_mean(data$y))
  expect_refusal(update(parts[[1]], data[3:1], by = "g"), "has the columns x, y")
})
