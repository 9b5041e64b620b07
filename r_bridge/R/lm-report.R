#' Summarise a robust linear model
#'
#' @param object A fit from [rs_lm()].
#' @param ... Ignored.
#' @return A list with `coefficients`, `sigma`, `r.squared` and `adj.r.squared` as from [summary.lm()], and
#'   `downweighted` as from [rs_downweighted()]. R-squared is over the rows that were not rejected.
#' @examples
#' summary(rs_lm(stack.loss ~ ., stackloss))
#' @export
summary.rs_lm <- function(object, ...) {
  found <- object$state$fitted
  table <- coefficient_table(object)
  aliased <- is.na(object$coefficients)
  structure(
    list(
      call = object$call, terms = object$terms, coefficients = table[!aliased, , drop = FALSE], aliased = aliased,
      sigma = object$scale, df.residual = object$df.residual, r.squared = as_result(found$rsquared),
      adj.r.squared = as_result(found$rsquared_adj), nobs = found$nobs, alpha = found$alpha, status = found$status,
      cov_type = found$cov_type, downweighted = rs_downweighted(object), na.action = object$na.action
    ),
    class = "summary.rs_lm"
  )
}

coefficient_table <- function(fit) {
  found <- fit$state$fitted
  as_result(cbind(
    Estimate = fit$coefficients, "Std. Error" = c(found$bse), "t value" = c(py_method(revived(fit), "tvalues")),
    "Pr(>|t|)" = c(found$pvalues)
  ))
}

#' @export
print.summary.rs_lm <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  number <- function(value) format(signif(value, digits))
  print_call(x$call)
  if (x$alpha > 0) {
    cat("Coefficients (penalised with alpha = ", number(x$alpha), ", so without standard errors):\n", sep = "")
    print(x$coefficients[, 1L, drop = FALSE], digits = digits)
  } else {
    cat("Coefficients (", x$cov_type, " covariance):\n", sep = "")
    printCoefmat(x$coefficients, digits = digits, ...)
  }
  reasons <- table(x$downweighted$reason)
  writeLines(c(
    "",
    if (any(x$aliased)) paste("Not defined because of singularities:", toString(names(which(x$aliased)))),
    paste("Residual standard error:", number(x$sigma), "on", number(x$df.residual), "degrees of freedom"),
    if (!is.null(x$na.action)) paste0("  (", naprint(x$na.action), ")"),
    paste0("R-squared: ", number(x$r.squared), ",  Adjusted R-squared: ", number(x$adj.r.squared)),
    paste0(
      "Rows under half weight: ", sum(reasons), " of ", x$nobs,
      if (length(reasons)) paste0(" (", toString(paste0(names(reasons), ": ", reasons)), "); see rs_downweighted()")
    ),
    if (!x$status %in% c("ok", "aliased")) paste("Status:", x$status),
    ""
  ))
  invisible(x)
}

#' Diagnostic plots of a robust linear model
#'
#' Rows under half weight are filled, and the lightest are labelled.
#'
#' @param x A fit from [rs_lm()].
#' @param which The plots to draw: 1, residuals against fitted values; 2, their normal quantiles; 3, robustness
#'   weights by row; 4, residuals against leverage.
#' @param labelled The most rows to label.
#' @param ask Wait before each new page?
#' @param ... Graphical parameters.
#' @return `x`, invisibly.
#' @examples
#' plot(rs_lm(stack.loss ~ ., stackloss), which = c(1, 3))
#' @export
plot.rs_lm <- function(x, which = 1:4, labelled = 3L,
                       ask = prod(graphics::par("mfcol")) < length(which) && grDevices::dev.interactive(), ...) {
  if (!is.numeric(which) || !all(which %in% 1:4)) abort("which must hold numbers from 1 to 4.")
  if (ask) {
    before <- grDevices::devAskNewPage(TRUE)
    on.exit(grDevices::devAskNewPage(before))
  }
  lost <- rs_downweighted(x)$row
  named <- utils::head(lost, labelled)
  residual <- x$residuals
  panels <- list(
    list(x = x$fitted.values, y = residual, xlab = "Fitted value", ylab = "Residual"),
    c(qqnorm(residual, plot.it = FALSE), xlab = "Normal quantile", ylab = "Residual"),
    list(x = seq_along(residual), y = x$robustness_weights, xlab = "Row", ylab = "Robustness weight", ylim = 0:1),
    list(x = c(x$state$fitted$leverage), y = residual, xlab = "Leverage", ylab = "Residual")
  )
  for (i in which) {
    panel <- utils::modifyList(c(panels[[i]], list(pch = replace(rep(1L, length(residual)), lost, 19L))), list(...))
    do.call(function(x, y, ...) graphics::plot(x, y, ...), panel)
    if (i == 2L) qqline(residual, lty = 3L) else graphics::abline(h = if (i == 3L) 0.5 else 0, lty = 3L)
    if (length(named)) graphics::text(panel$x[named], panel$y[named], names(residual)[named], pos = 4L, xpd = TRUE)
  }
  invisible(x)
}

#' Tidy tables of a robust linear model
#'
#' Methods for the generics that broom uses. They return tibbles if that package is installed.
#'
#' @param x A fit from [rs_lm()].
#' @param conf.int Add confidence intervals?
#' @param conf.level Their coverage.
#' @param data The data of the fit, with or without the rows that were dropped for missing values.
#' @param newdata New rows to predict.
#' @param se_fit Add `.se.fit`?
#' @param interval Add `.lower` and `.upper`? See [predict.rs_lm()].
#' @param ... Ignored.
#' @return `tidy()` has a row for each term, `glance()` one row, and `augment()` one for each row of the data.
#' @examplesIf requireNamespace("generics", quietly = TRUE)
#' fit <- rs_lm(stack.loss ~ ., stackloss)
#' generics::tidy(fit, conf.int = TRUE)
#' generics::glance(fit)
#' generics::augment(fit)
#' @exportS3Method generics::tidy
tidy.rs_lm <- function(x, conf.int = FALSE, conf.level = 0.95, ...) {
  table <- coefficient_table(x)
  colnames(table) <- c("estimate", "std.error", "statistic", "p.value")
  result <- data.frame(term = rownames(table), table, row.names = NULL)
  if (conf.int) result[c("conf.low", "conf.high")] <- unname(confint(x, level = conf.level))
  as_tidy(result)
}

#' @rdname tidy.rs_lm
#' @exportS3Method generics::glance
glance.rs_lm <- function(x, ...) {
  found <- summary(x)
  columns <- found[c("r.squared", "adj.r.squared", "sigma", "df.residual", "nobs")]
  as_tidy(new_frame(c(columns, n.downweighted = nrow(found$downweighted), converged = x$converged)))
}

#' @rdname tidy.rs_lm
#' @exportS3Method generics::augment
augment.rs_lm <- function(x, data = model.frame(x), newdata = NULL, se_fit = FALSE, interval = "none",
                          conf.level = 0.95, ...) {
  if (is.null(newdata)) {
    omitted <- x$na.action
    whole <- length(omitted) && nrow(data) == length(x$residuals) + length(omitted)
    if (!whole && nrow(data) != length(x$residuals)) abort("data must have the rows that the fit was given.")
    x["na.action"] <- list(if (whole) structure(omitted, class = "exclude"))
  }
  found <- predict(x, newdata, se.fit = se_fit, interval = interval, level = conf.level)
  fit <- unname(as.matrix(if (se_fit) found$fit else found))
  result <- as.data.frame(if (is.null(newdata)) data else newdata)
  attr(result, "terms") <- NULL
  result[c(".fitted", ".lower", ".upper")[seq_len(ncol(fit))]] <- as.data.frame(fit)
  if (se_fit) result$.se.fit <- unname(found$se.fit)
  if (is.null(newdata)) {
    result[c(".resid", ".hat", ".robustness_weight")] <-
      lapply(list(residuals(x), hatvalues(x), weights(x, "robustness")), unname)
  } else if (all(all.vars(x$terms[[2L]]) %in% names(newdata))) {
    result$.resid <- as.vector(eval(x$terms[[2L]], without_integer64(newdata), environment(x$terms))) - result$.fitted
  }
  as_tidy(result)
}

as_tidy <- function(x) {
  if (!requireNamespace("tibble", quietly = TRUE)) {
    return(x)
  }
  tibble::as_tibble(x, rownames = if (is.character(attr(x, "row.names"))) ".rownames", .name_repair = "minimal")
}
