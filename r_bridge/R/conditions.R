abort <- function(..., class = NULL) {
  stop(errorCondition(paste0(...), class = c(class, "robuststat_error"), call = user_call()))
}

# The outermost call into this package, or NULL if it holds data, as do.call() makes it.
user_call <- function() {
  for (frame in seq_len(sys.nframe())) {
    if (identical(environment(sys.function(frame)), environment(user_call))) {
      call <- sys.call(frame)
      return(if (is.language(call[[1]]) && all(lengths(as.list(call)) < 100L)) call)
    }
  }
}

python_condition <- function(make, details, general) {
  classes <- paste0("robuststat_", tolower(gsub("([a-z])([A-Z])", "\\1_\\2", details$classes)))
  make(details$message, class = c(classes, general), call = user_call())
}

# Signal whatever happened during a call, now that Python is off the stack.
signal_reply <- function(reply, signalled) {
  force(signalled)
  for (details in reply$warnings) warning(python_condition(warningCondition, details, "robuststat_warning"))
  for (condition in signalled) {
    if (inherits(condition, "interrupt")) interrupt()
    if (inherits(condition, "warning")) {
      warning(condition)
    } else if (inherits(condition, "message")) {
      message(condition)
    } else {
      stop(condition)
    }
  }
  if (!is.null(reply$interrupted)) interrupt()
  if (!is.null(reply$error)) stop(python_condition(errorCondition, reply$error, "robuststat_error"))
}

# What R does on Ctrl-C. It is no error, so try() does not swallow it.
interrupt <- function() {
  signalCondition(structure(list(), class = c("interrupt", "condition")))
  cat("\n", file = stderr())
  invokeRestart("abort")
}

# Wrap a user's function for Python. No condition may unwind through Python, so all are kept for signal_reply().
callback <- function(fun, name = "R function") {
  force(fun)
  keep <- function(condition) {
    if (!any(vapply(bridge$signalled, identical, NA, condition))) {
      bridge$signalled <- c(bridge$signalled, list(condition))
    }
  }
  muffle <- function(restart) {
    function(condition) {
      keep(condition)
      tryInvokeRestart(restart)
    }
  }
  run <- function(positional, named) {
    arguments <- lapply(c(positional, named), function(value) if (is.array(value)) drop_1d(value) else value)
    value <- do.call(function(...) fun(...), arguments)
    list(value = as_array(as_doubles(value, paste("The result of the", name))))
  }
  wrapper <- function(positional, named) {
    tryCatch(
      withCallingHandlers(run(positional, named), warning = muffle("muffleWarning"), message = muffle("muffleMessage")),
      condition = function(condition) {
        keep(condition)
        list(failed = TRUE)
      }
    )
  }
  encoded(list(.function = wrapper, name = name))
}
