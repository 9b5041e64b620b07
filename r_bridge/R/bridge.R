#' robuststat: statistics that a few bad values cannot ruin
#'
#' The Python package of the same name does the computing. Scripts run by `robuststat-r` reach it directly.
#' Elsewhere it is reached through reticulate: set `RETICULATE_PYTHON` to the Python that has it.
#'
#' @section Conditions:
#' Errors have the class `robuststat_error`, and warnings `robuststat_warning`. One from Python also has a class
#' for each of its Python classes, such as `robuststat_value_error` or `robuststat_convergence_warning`.
#' A condition from an R function that you passed in keeps its own class.
#' @import stats
#' @keywords internal
"_PACKAGE"

# Holds `send`, the transport's function, and what R callbacks signalled during the current call.
bridge <- new.env(parent = emptyenv())

# Call a public Python name, or one of robuststat.r.operations. Unnamed arguments are positional.
py_call <- function(.name, ...) {
  arguments <- encode(keywords(list(...)))
  if (is.null(bridge$send)) connect_reticulate()
  outer <- bridge$signalled
  bridge$signalled <- NULL
  on.exit(bridge$signalled <- outer)
  reply <- bridge$send(.name, arguments)
  if (!is.null(bridge$signalled) || !identical(names(reply), "value")) {
    signal_reply(reply, bridge$signalled)
  }
  reply[["value"]]
}

# Call a method, or read an attribute, of the object that a recipe makes.
py_method <- function(.object, .name, ...) py_call(.name, .self = .object, ...)

# A call to be made in Python whenever the object is needed. Unlike the object, it survives saveRDS.
recipe <- function(.name, ..., .class = NULL) {
  structure(c(list(.call = .name), keywords(list(...))), class = c(.class, "rs_recipe"))
}

keywords <- function(arguments) {
  labels <- names(arguments)
  unnamed <- if (is.null(labels)) rep(TRUE, length(arguments)) else !nzchar(labels)
  if (length(arguments) && !any(unnamed)) {
    return(arguments)
  }
  c(arguments[!unnamed], list(.args = unname(arguments[unnamed])))
}

#' @export
print.rs_recipe <- function(x, ...) {
  cat(py_call("r.show", x), "\n", sep = "")
  invisible(x)
}

#' The way to Python
#'
#' @return `"rpy2"` in a script run by `robuststat-r`, and `"reticulate"` otherwise. If Python cannot be
#'   reached, the error gives the remedy.
#' @examples
#' rs_transport()
#' @export
rs_transport <- function() {
  if (is.null(bridge$send)) connect_reticulate()
  bridge$transport
}
