# Attach the R package from its sources, with `entry` as its way to Python. R CMD INSTALL would take seconds,
# so this lays out the least that library() accepts, in a library that ends with the session.
function(entry, sources) {
  library_path <- tempfile("library")
  home <- file.path(library_path, "robuststat")
  dir.create(file.path(home, "Meta"), recursive = TRUE)
  dir.create(file.path(home, "R"))
  file.copy(file.path(sources, c("DESCRIPTION", "NAMESPACE")), home)
  file.append(file.path(home, "R", "robuststat"), list.files(file.path(sources, "R"), "[.]R$", full.names = TRUE))
  built <- list(R = getRversion(), Platform = "", Date = "", OStype = .Platform$OS.type)
  description <- list(DESCRIPTION = read.dcf(file.path(sources, "DESCRIPTION"))[1, ], Built = built)
  saveRDS(structure(description, class = "packageDescription2"), file.path(home, "Meta", "package.rds"))

  if (isNamespaceLoaded("robuststat")) unloadNamespace("robuststat") # an installed one, from a profile
  library("robuststat", lib.loc = library_path, character.only = TRUE)
  bridge <- asNamespace("robuststat")$bridge
  bridge$transport <- "rpy2"
  bridge$send <- function(name, arguments) {
    reply <- .Call(entry, name, arguments)
    if (is.character(reply)) list(error = list(message = reply, classes = "RuntimeError")) else reply
  }
}
