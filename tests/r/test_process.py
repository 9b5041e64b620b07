"""What only a whole process shows: arguments, exit status, Ctrl-C, stored fits and missing set-up."""

import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import robuststat as rs
from tests import r
from tests.r.conftest import Runner

SCRIPTS = {
    "printing": "1:3; invisible(2); message('é'); interactive(); commandArgs(TRUE); readLines('stdin')",
    "warnings": "f <- function() warning('late')\nf()\nprint(1)",
    "error": "print(1)\nf <- function() stop('no')\nf()\nprint(2)",
    "syntax": "print(1)\n1 +* 2",
    "quit": ".Last <- \\() cat('last'); reg.finalizer(globalenv(), \\(e) cat('end'), TRUE); q(status = 7)",
    "recursion": "f <- function() f(); inherits(try(f(), silent = TRUE), 'try-error')",
    "environment": "R.home('share'); .libPaths(); Sys.getenv('RPY2_CFFI_MODE'); solve(2); is(1, 'numeric')",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_launcher_behaves_like_rscript(launcher, name, tmp_path):
    (script := tmp_path / "my script.R").write_text(SCRIPTS[name] + "\n", encoding="utf-8")
    plain = replace(launcher, command=[Path(launcher.variables["R_HOME"], "bin", "Rscript")])
    arguments = [script, "two words", "--flag", "naïve"]
    assert launcher.run(*arguments, stdin="line\n") == plain.run(*arguments, stdin="line\n")


def test_launcher_explains_what_is_missing(launcher, tmp_path):
    for arguments, variables, remedy in [([], {}, "Usage"), (["a.R"], {"R_HOME": str(tmp_path)}, "R RHOME")]:
        status, _, errors = launcher.run(*arguments, **variables)
        assert (status, remedy in errors) == (1, True)
    assert launcher.run(tmp_path / "absent.R")[0] == 2


def test_launcher_runs_on_the_r_of_the_path_too():
    r.environment()
    launcher = Runner("rpy2", [sys.executable, "-m", "robuststat.r"], {"R_HOME": ""})
    path = f"/usr/bin:/bin:{Path(r.environment()['R_HOME'], 'bin')}"  # the system's R, if there is one
    code = "cat(round(coef(rs_lm(y ~ x, data.frame(x = 1:9, y = c(2 * 1:8, 500))))[[2]], 6))"
    assert launcher.output("--vanilla", "-e", code, PATH=path) == "2"


BUSY = {
    "in R": "repeat {}",
    "in Python": "repeat try(rs_median(x))",
    "in a callback": "repeat try(rs_mean(1:9, rule = function(v) repeat {}))",
}


@pytest.mark.parametrize("where", BUSY)
def test_ctrl_c_stops_the_script_through_try(transport, where):
    code = f"""library(robuststat); x <- runif(1e7); invisible(rs_mean(1))
        busy <- function() {{ cat("ready\\n"); flush(stdout()); {BUSY[where]} }}
        cat(tryCatch(busy(), interrupt = function(condition) rs_mean(1:3)), "\\n")
        try(busy()); cat("swallowed")"""
    with transport.start("-e", code) as process:
        (watchdog := threading.Timer(30, process.kill)).start()
        try:
            for expected in (["ready"], ["2", "ready"]):
                assert [process.stdout.readline().strip() for _ in expected] == expected
                time.sleep(0.3)
                process.send_signal(signal.SIGINT)
            output, errors = process.communicate()
        finally:
            watchdog.cancel()
            process.kill()
    assert (process.returncode, output.strip(), "Error" in errors) == (1, "", False)


def test_fit_predicts_in_a_new_process_on_the_other_transport(launcher, rscript, tmp_path):
    fit = """v <- function(z) 1 / (1 + z^4); model <- mpg ~ poly(wt, 2) + factor(cyl)
        fits <- list(rs_lm(model, mtcars, weight_function = v), rs_ridge(model, mtcars, weight_function = v))
        saveRDS(fits, "fits.rds")"""
    show = 'cat(sprintf("%a", sapply(readRDS("fits.rds"), predict, mtcars[1:3, ])))'
    first = launcher.output("-e", fit, "-e", show, cwd=tmp_path)
    assert len(first.split()) == 6
    assert rscript.output("-e", "library(robuststat)", "-e", show, cwd=tmp_path) == first


def test_r_and_python_give_identical_numbers(transport, tmp_path):
    data = np.asfortranarray(np.random.default_rng(0).standard_t(2, (3000, 4)))
    data.T.tofile(tmp_path / "data")
    X, y = data[:, 1:], data[:, 0]
    fit, ridge = rs.lm_fit(np.asfortranarray(np.c_[np.ones(3000), X]), y), rs.StabilizedRidge().fit(X, y)
    cases = {
        "rs_mean(y)": rs.mean(y),
        "rs_sd(m, 1)": rs.std(data, axis=1),
        "rs_describe(m, 2, rule = 'mad')$sem": rs.describe(data, axis=0, rule="mad").sem,
        "rs_clean(y)": rs.clean(y),
        "rs_cov(m)": rs.cov(data),
        "coef(rs_lm(y ~ x))": fit.params,
        "confint(rs_lm(y ~ x))": fit.conf_int(),
        "coef(rs_ridge(x, y))": np.r_[ridge.intercept_, ridge.coef_],
        "rs_fit_many(y, x)$p.value": rs.fit_many(y, X).pvalues,
    }
    code = "library(robuststat); m <- matrix(readBin('data', 0, 12000), 3000); y <- m[, 1]; x <- m[, -1]\n"
    code += "\n".join(f'cat(sprintf("%a", {call}), "\\n")' for call in cases)
    (tmp_path / "numbers.R").write_text(code)
    for line, call in zip(transport.output("numbers.R", cwd=tmp_path).splitlines(), cases, strict=True):
        assert list(map(float.fromhex, line.split())) == np.ravel(cases[call], "F").tolist(), call


def test_a_result_that_r_cannot_allocate_is_an_error(transport):
    code = """library(robuststat); x <- runif(2e7); invisible(rs_mean(1:3))
        invisible(mem.maxVSize(gc()[2, 4] + 1)); ballast <- list()
        try(repeat ballast[[length(ballast) + 1]] <- numeric(5e6), silent = TRUE)
        ballast[[1]] <- NULL
        cat(tryCatch(length(rs_clean(x)), error = function(e) class(e)[[1]]), rs_mean(1:3))"""
    assert transport.output("-e", code) == "robuststat_memory_error 2"


def test_installed_python_plugin_is_found_by_name(transport, tmp_path):
    (tmp_path / "outside.py").write_text("def cauchy(z): return 1 / (1 + z * z)")
    (info := tmp_path / "outside-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: outside\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[robuststat.weights]\noutside = outside:cauchy\n")
    code = "cat(robuststat::rs_weight_function('outside')(0:2))"
    assert transport.output("-e", code, PYTHONPATH=str(tmp_path)) == "1 0.5 0.2"


def test_missing_set_up_gives_the_remedy(rscript, tmp_path):
    def refusal(before="NULL", **variables):
        code = "tryCatch(robuststat::rs_mean(1), robuststat_setup_error = function(e) cat(e$message))"
        return rscript.output("-e", before, "-e", code, **variables)

    assert "Install Python" in refusal(RETICULATE_PYTHON=str(tmp_path / "python"))
    (tmp_path / "robuststat.py").write_text("raise ModuleNotFoundError('absent')")
    assert f"{sys.executable}' -m pip install" in refusal(PYTHONPATH=str(tmp_path))
    too_old = "assignInNamespace('oldest_reticulate', '99.0', 'robuststat')"
    assert 'install.packages("reticulate")' in refusal(too_old)
