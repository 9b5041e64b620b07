# y = 1 + 2 x + (0, 1, 3)[g] + exposure + noise, with rows 1 to 3 ruined.
dirty_data <- function(n = 90) {
  set.seed(1)
  data <- data.frame(
    x = rnorm(n), z = runif(n, 1, 2), exposure = rnorm(n), g = factor(rep_len(c("a", "b", "c"), n)), w = runif(n, 1, 3)
  )
  data$y <- 1 + 2 * data$x + c(0, 1, 3)[data$g] + data$exposure + rnorm(n, sd = 0.1)
  data$y[1:3] <- 500
  data
}

# As bit64 stores them, from their high and low 32 bits.
integer64 <- function(high, low) {
  bytes <- writeBin(as.integer(rbind(low, high)), raw(), endian = "little")
  structure(readBin(bytes, "double", length(low), endian = "little"), class = "integer64")
}

expect_refusal <- function(code, pattern) testthat::expect_error(code, pattern, class = "robuststat_error")
