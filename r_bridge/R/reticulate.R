oldest_reticulate <- "1.39.0" # the first that takes NumPy 2 arrays

connect_reticulate <- function() {
  if (!requireNamespace("reticulate", quietly = TRUE) || utils::packageVersion("reticulate") < oldest_reticulate) {
    setup_error(
      "robuststat needs reticulate ", oldest_reticulate, ' or newer. Run install.packages("reticulate") and ',
      "restart R, or run your script with robuststat-r, which needs no R package."
    )
  }
  choose <- 'Sys.setenv(RETICULATE_PYTHON = "/path/to/python")'
  if (!reticulate::py_available() && !nzchar(Sys.getenv("RETICULATE_PYTHON"))) suggest_python()
  python <- tryCatch(reticulate::py_config()$python, error = function(error) {
    setup_error(
      "Python cannot be started: ", conditionMessage(error), "\nInstall Python 3.11 or newer, run ",
      "`python -m pip install .` in robuststat's source folder, and name that Python in a new R session: ", choose
    )
  })
  version <- getNamespaceVersion("robuststat")[[1]]
  remedy <- paste0(
    "\nRun `", shQuote(python), " -m pip install .` in the source folder of robuststat ", version, ", ",
    "or name another Python in a new R session: ", choose
  )
  entry <- tryCatch(reticulate::import("robuststat.r.entry"), error = function(error) {
    cause <- sub("\n.*", "", conditionMessage(error))
    setup_error("The Python package robuststat cannot be imported: ", cause, remedy)
  })
  if (entry$VERSION != version) {
    setup_error("The R package has version ", version, ", but the Python package ", entry$VERSION, ".", remedy)
  }
  bridge$transport <- "reticulate"
  bridge$send <- entry$call
}

# Left alone, reticulate would download a Python that lacks the package. A hint yields to the user's own choice.
suggest_python <- function() {
  for (python in Sys.which(c("python3", "python"))) {
    found <- nzchar(python) &&
      system2(python, c("-c", shQuote("import robuststat.r")), stdout = FALSE, stderr = FALSE) == 0L
    if (found) {
      return(reticulate::use_python(python, required = FALSE))
    }
  }
}

setup_error <- function(...) abort(..., class = "robuststat_setup_error")
