# A fit is a plain list. Raise this version when an older release could no longer read one.
fit_format <- "robuststat.r_fit"
fit_version <- 1L

new_fit <- function(content, class) {
  structure(c(content, list(format = fit_format, version = fit_version)), class = class)
}

check_fit <- function(fit) {
  if (!is.list(fit) || !identical(fit[["format"]], fit_format)) abort("This object is not a robuststat fit.")
  if (!isTRUE(fit[["version"]] <= fit_version)) {
    abort(
      "This fit has format version ", fit[["version"]], ", but this release reads up to ", fit_version,
      "; upgrade robuststat."
    )
  }
  fit
}

# The recipe of the Python object behind a fit.
revived <- function(fit) {
  state <- check_fit(fit)$state
  kernel <- fit[["estimator"]][["kernel"]]
  if (is.function(kernel)) state$params$kernel <- kernel # a state holds no code
  recipe("from_state", state)
}

model_weights <- function(object, type) {
  found <- if (type == "prior") object[["weights"]] else object[["robustness_weights"]]
  if (!is.null(found)) napredict(object$na.action, found)
}

print_call <- function(call) {
  text <- deparse(call, nlines = 6L)
  cat("\nCall:\n", paste(text, collapse = "\n"), if (length(text) == 6L) " ...", "\n\n", sep = "")
}

print_coefficients <- function(x, digits) {
  print_call(x$call)
  if (!is.null(x$coefficients)) {
    cat("Coefficients:\n")
    print.default(format(x$coefficients, digits = digits), print.gap = 2L, quote = FALSE)
    cat("\n")
  }
  invisible(x)
}
