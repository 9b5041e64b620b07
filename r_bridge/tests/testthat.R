library(testthat)
library(robuststat)

test_check("robuststat")
