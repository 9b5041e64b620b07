from robuststat.summary.cleaning import clean as clean
from robuststat.summary.cleaning import outliers as outliers
from robuststat.summary.result import Summary as Summary
from robuststat.summary.rules import ImpactClipping as ImpactClipping
from robuststat.summary.rules import MadRemoval as MadRemoval
from robuststat.summary.rules import Rule as Rule
from robuststat.summary.rules import Winsorize as Winsorize
from robuststat.summary.statistics import describe as describe
from robuststat.summary.statistics import mad as mad
from robuststat.summary.statistics import mean as mean
from robuststat.summary.statistics import median as median
from robuststat.summary.statistics import std as std
from robuststat.summary.statistics import var as var

__version__: str
