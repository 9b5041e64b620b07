# Usage: races.R CASE SCALE REPEATS. Prints three lines of seconds a call: ours, ours on one thread, and the peer's.
library(robuststat)
case <- commandArgs(TRUE)[[1]]
scale <- as.numeric(commandArgs(TRUE)[[2]])
repeats <- as.integer(commandArgs(TRUE)[[3]])
set.seed(1)

dirty <- function(n) replace(rnorm(n), sample(n, n %/% 100), 1000)

# A function that returns the seconds of one call. Quick calls are looped.
timer <- function(call) {
  seconds <- function(loops) {
    start <- Sys.time()
    for (i in seq_len(loops)) call()
    as.numeric(Sys.time() - start, units = "secs") / loops
  }
  loops <- if (seconds(1) > 1) 1 else ceiling(0.05 / seconds(2))
  function() seconds(loops)
}

if (case == "small") {
  x <- dirty(100)
  ours <- function(...) rs_mean(x, ...)
  peer <- function() 3e-4
} else if (startsWith(case, "rows")) {
  width <- as.integer(sub("rows", "", case))
  x <- matrix(dirty(width * ceiling(1e7 * scale / width)), ncol = width)
  ours <- function(...) rs_describe(x, 1, ...)
  peer <- timer(function() matrixStats::rowMads(x))
} else if (startsWith(case, "lm")) {
  n <- max(200, round(10^as.integer(sub("lm", "", case)) * scale))
  data <- data.frame(matrix(rnorm(n * 10), n))
  data$y <- rowSums(data) + dirty(n)
  ours <- function(...) rs_lm(y ~ ., data, ...)
  peer <- timer(function() robustbase::lmrob(y ~ ., data))
} else if (case %in% c("groups", "compare")) {
  x <- dirty(max(4000, 1e6 * scale))
  key <- rep_len(sample(if (case == "groups") 1000 else 2), length(x))
  ours <- if (case == "groups") function(...) rs_describe(x, by = key, ...) else function(...) rs_compare(x, key, 1, ...)
  peer <- timer(function() if (case == "groups") c(tapply(x, key, mean), tapply(x, key, sd)) else t.test(x ~ key))
} else if (case == "ridge") {
  x <- matrix(rt(8 * max(200, 2e4 * scale), 5), ncol = 8)
  y <- rowSums(x) + dirty(nrow(x))
  ours <- function(...) rs_ridge(x, y, ...)
  peer <- timer(function() MASS::rlm(cbind(1, x), y))
} else if (case == "many") {
  x <- matrix(rnorm(300), 100)
  y <- rowSums(x) + matrix(dirty(100 * ceiling(1000 * scale)), 100)
  design <- cbind(1, x)
  ours <- function(...) rs_fit_many(x, y, ...)
  peer <- timer(function() for (j in seq_len(ncol(y))) suppressWarnings(MASS::rlm(design, y[, j])))
} else {
  x <- dirty(ceiling(1e7 * scale))
  f <- match.fun(paste0("rs_", case))
  ours <- function(...) f(x, ...)
  writeBin(x, file <- tempfile())
  code <- paste(
    "import sys, timeit, numpy, robuststat; x = numpy.fromfile(sys.argv[1]); f = getattr(robuststat, sys.argv[2])",
    "f(x); print(timeit.timeit(lambda: f(x), number=4) / 4)",
    sep = "\n"
  )
  python <- c("LD_LIBRARY_PATH=", Sys.getenv("RETICULATE_PYTHON"), "-c", code, file, case)
  peer <- function() as.numeric(system2("env", shQuote(python), stdout = TRUE))
}

contestants <- list(timer(ours), timer(function() ours(workers = 1)), peer)
times <- replicate(repeats, vapply(contestants, function(contestant) contestant(), 0))
write(t(times), "", ncolumns = repeats)
