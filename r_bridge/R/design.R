# From formulas and tables to design matrices, for fitting and again for predicting.

# Evaluate a call's model frame as lm() does. `data` is passed by value, so that it is evaluated once.
model_frame <- function(call, formula, data, env, extras = character()) {
  call <- call[c(1L, match(c("subset", "weights", "na.action", "offset", extras), names(call), 0L))]
  call[[1L]] <- quote(stats::model.frame)
  call$formula <- as.formula(formula, env)
  call$data <- quote(.rs_data)
  call$drop.unused.levels <- TRUE
  env <- list2env(list(.rs_data = without_integer64(data)), parent = env)
  # na.omit() copies a frame even if it is complete, which takes longer than the fit.
  action <- if (is.null(call$na.action)) attr(data, "na.action") else eval(call$na.action, env)
  if (is.null(action) || is.numeric(action)) action <- getOption("na.action", "na.fail")
  action <- match.fun(action)
  standard <- any(vapply(list(na.omit, na.exclude, na.fail), identical, NA, action))
  env$.rs_action <- function(frame) if (standard && !anyNA(frame, recursive = TRUE)) frame else action(frame)
  call$na.action <- quote(.rs_action)
  without_integer64(eval(call, env))
}

without_integer64 <- function(data) {
  wide <- if (is.list(data)) which(vapply(data, inherits, NA, "integer64"))
  if (length(wide)) {
    kind <- oldClass(data)
    data <- unclass(data)
    data[wide] <- lapply(data[wide], from_integer64)
    oldClass(data) <- kind
  }
  data
}

# `x`, `y` and `weights` to fit, and as `kept` what a fit needs in order to encode new data.
formula_design <- function(frame, contrasts = NULL) {
  terms <- attr(frame, "terms")
  if (!attr(terms, "response")) abort("The formula has no response.")
  y <- as_doubles(frame[[1L]], "The response")
  if (NCOL(y) != 1L) abort("The response has ", NCOL(y), " columns; use rs_fit_many() for several responses.")
  if (!nrow(frame)) abort("No rows are left after subset and na.action.")
  if (anyNA(frame, recursive = TRUE)) abort("The data hold missing values; use na.action = na.omit or na.exclude.")
  x <- model.matrix(terms, frame, contrasts)
  offset <- as.vector(model.offset(frame))
  weights <- model.weights(frame)
  list(
    x = x, y = if (is.null(offset)) as.vector(y) else as.vector(y) - offset,
    kept = list(
      weights = if (!is.null(weights)) as.vector(as_doubles(weights, "weights")), offset = offset, terms = terms,
      model = frame, xlevels = .getXlevels(terms, frame), contrasts = attr(x, "contrasts"),
      na.action = attr(frame, "na.action")
    )
  )
}

# The design matrix and offset of new rows, or of the fitted ones.
new_design <- function(object, newdata = NULL, na.action = na.pass) {
  if (is.null(newdata)) {
    x <- model.matrix(object$terms, object$model, object$contrasts)
    return(list(x = x, offset = object[["offset"]], na.action = object$na.action))
  }
  terms <- delete.response(object$terms)
  newdata <- without_integer64(if (is.matrix(newdata)) as.data.frame(newdata) else newdata)
  call <- quote(model.frame(terms, newdata, na.action = na.action, xlev = object$xlevels))
  call$offset <- object$call$offset
  frame <- eval(call)
  .checkMFClasses(attr(terms, "dataClasses"), frame)
  list(
    x = model.matrix(terms, frame, object$contrasts), offset = as.vector(model.offset(frame)),
    na.action = attr(frame, "na.action")
  )
}

plus_offset <- function(values, offset) if (is.null(offset)) values else values + offset

# Where the fitted columns are in new data: by name if both have names, and else by position.
match_columns <- function(newdata, labels, count) {
  given <- colnames(newdata)
  if (is.null(labels) || is.null(given) || anyDuplicated(labels) || identical(labels, given)) {
    if (NCOL(newdata) != count) abort("newdata has ", NCOL(newdata), " columns, but the fit had ", count, ".")
    return(seq_len(count))
  }
  if (!all(labels %in% given)) abort("newdata lacks the columns ", toString(setdiff(labels, given)), ".")
  match(labels, given)
}

select_columns <- function(newdata, columns) {
  if (is.data.frame(newdata)) {
    frame_matrix(newdata, columns, "newdata")
  } else {
    as_table(newdata, "newdata")[, columns, drop = FALSE]
  }
}
