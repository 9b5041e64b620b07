#' Problems that break least squares or ridge
#'
#' `rs_make_case()` generates a problem of chapter 1 of Greenberg (2016), and `rs_fit_baseline()` fits one of the
#' algorithms that its Table 1.1 compares. None of those has an intercept.
#'
#' @param name One of `rs_cases()`, or for `rs_fit_baseline()` one of `rs_baselines()`.
#' @param n_samples,n_features,noise_ratio The numbers of training rows and features, and the standard deviation of
#'   the noise over that of the signal. They default to the case's own.
#' @param n_test The number of test rows.
#' @param random_state A seed.
#' @param x,y The features and the labels.
#' @param cv The number of folds.
#' @return `rs_make_case()` returns a list: `name`, `x`, `y`, `x_test`, `y_test`, the true `coef` and `intercept`, each
#'   row's `noise_std`, and any earlier `solutions`. `rs_fit_baseline()` returns slopes.
#' @examples
#' rs_cases()
#' rs_baselines()
#' problem <- rs_make_case("label_outlier", n_samples = 100, n_features = 3, n_test = 10)
#' rbind(problem$coef, rs_fit_baseline("ols", problem$x, problem$y))
#' @export
rs_make_case <- function(name = "default", n_samples = NULL, n_features = NULL, noise_ratio = NULL, n_test = 40000,
                         random_state = 0) {
  problem <- py_call(
    "datasets.make_case", name,
    n_samples = n_samples, n_features = n_features, noise_ratio = noise_ratio, n_test = n_test,
    random_state = random_state
  )
  setNames(lapply(problem, drop_1d), tolower(names(problem)))
}

#' @rdname rs_make_case
#' @export
rs_fit_baseline <- function(name, x, y, cv = 10) {
  x <- as_table(x, "x")
  setNames(c(py_call("datasets.fit_baseline", name, x, as_data(drop(y), "y"), cv = cv)), colnames(x))
}

#' @rdname rs_make_case
#' @export
rs_cases <- function() py_call("datasets.CASES")

#' @rdname rs_make_case
#' @export
rs_baselines <- function() py_call("datasets.BASELINES")
