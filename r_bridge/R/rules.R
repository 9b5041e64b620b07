#' Outlier rules
#'
#' A rule turns a slice into a lower and an upper bound. Pass one as `rule`.
#'
#' `rs_impact_clipping()` clips the values whose impact on the spread is too large. `rs_mad_removal()` removes
#' those too many MADs from the median. `rs_winsorize()` clips a fixed share. `rs_rule()` makes your own.
#'
#' @param core The share of values that is taken to be clean.
#' @param max_impact The largest impact that one value may have.
#' @param side `"both"`, `"lower"` or `"upper"`.
#' @param safeguards `FALSE` gives the algorithm without its protections.
#' @param p The share of clean values to remove.
#' @param distribution The name of a continuous distribution in SciPy, such as `"norm"`, `"expon"` or `"t"`.
#' @param ... Its shape parameters, by SciPy's names, such as `df = 5`.
#' @param action `"clip"` or `"remove"`.
#' @param fraction The share to clip on each side.
#' @param bounds A function of one slice, in no set order and without `NA`, that returns `c(lower, upper)`.
#' @return A rule.
#' @examples
#' rs_mean(rivers, rule = rs_impact_clipping(side = "upper"))
#' rs_mean(rivers, rule = rs_mad_removal(distribution = "t", df = 5))
#' rs_mean(rivers, rule = rs_winsorize(0.1))
#' fences <- rs_rule(function(x) quantile(x, c(0.25, 0.75)) + c(-1.5, 1.5) * IQR(x))
#' rs_mean(rivers, rule = fences)
#' @export
rs_impact_clipping <- function(core = 0.9, max_impact = 0.2, side = "both", safeguards = TRUE) {
  new_rule("ImpactClipping", core = core, max_impact = max_impact, side = side, safeguards = safeguards)
}

#' @rdname rs_impact_clipping
#' @export
rs_mad_removal <- function(p = 0.001, distribution = "norm", action = "remove", side = "both", ...) {
  if (...length()) distribution <- recipe("r.distribution", distribution, ...)
  new_rule("MadRemoval", p = p, distribution = distribution, action = action, side = side)
}

#' @rdname rs_impact_clipping
#' @export
rs_winsorize <- function(fraction = 0.05, side = "both") new_rule("Winsorize", fraction = fraction, side = side)

#' @rdname rs_impact_clipping
#' @export
rs_rule <- function(bounds, action = c("clip", "remove")) {
  if (!is.function(bounds)) abort("bounds must be a function that returns c(lower, upper).")
  recipe("r.object", bounds = bounds, action = match.arg(action), .class = "rs_rule")
}

new_rule <- function(.name, ...) checked(recipe(.name, ..., .class = "rs_rule"))

# Have Python make the object once, so that a bad argument fails where it was written.
checked <- function(object) {
  py_call("r.show", object)
  object
}

as_rule <- function(rule) if (is.function(rule)) rs_rule(rule) else rule

#' Learn each column's bounds, and hold new data to them
#'
#' @param x,newdata A numeric matrix, or a data frame, whose other columns are left alone.
#' @param object The result of `rs_clipper()`.
#' @param ... Ignored.
#' @inheritParams rs_mean
#' @return `rs_clipper()` returns a list with the bounds `lower` and `upper`, and `predict()` an object like `newdata`.
#' @examples
#' clipper <- rs_clipper(cars)
#' predict(clipper, data.frame(speed = c(10, 900), dist = c(-50, 20)))
#' @export
rs_clipper <- function(x, rule = "impact") {
  x <- if (is.data.frame(x)) frame_matrix(x, numeric_columns(x)) else as_table(x, "x")
  learned <- py_call("r.fit_clipper", X = x, rule = as_rule(rule))
  bounds <- lapply(list(lower = learned$lower_, upper = learned$upper_), function(b) setNames(c(b), colnames(x)))
  new_fit(c(bounds, list(rule = as_rule(rule), learned = learned)), "rs_clipper")
}

#' @rdname rs_clipper
#' @export
predict.rs_clipper <- function(object, newdata, ...) {
  check_fit(object)
  columns <- match_columns(newdata, names(object$lower), length(object$lower))
  values <- select_columns(newdata, columns)
  if (nrow(values)) {
    values[] <- as_result(py_call("r.apply_clipper", X = values, rule = object$rule, learned = object$learned))
  }
  if (is.data.frame(newdata)) {
    return(with_columns(newdata, columns, unname(values)))
  }
  newdata <- as_doubles(newdata, "newdata")
  if (is.matrix(newdata)) newdata[, columns] <- values else newdata[] <- values
  newdata
}

#' @export
print.rs_clipper <- function(x, ...) {
  print(cbind(lower = x$lower, upper = x$upper), ...)
  invisible(x)
}
