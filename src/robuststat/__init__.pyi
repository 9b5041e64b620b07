from robuststat import penalties as penalties
from robuststat import weights as weights
from robuststat.regression.clipper import OutlierClipper as OutlierClipper
from robuststat.regression.ridge import GeneralizedRidge as GeneralizedRidge
from robuststat.regression.ridge import StabilizedRidge as StabilizedRidge
from robuststat.regression.scoring import StabilizedSearchCV as StabilizedSearchCV
from robuststat.regression.scoring import stabilized_cv_error as stabilized_cv_error
from robuststat.regression.scoring import stabilized_scorer as stabilized_scorer
from robuststat.regression.state import from_state as from_state
from robuststat.summary.cleaning import clean as clean
from robuststat.summary.cleaning import outliers as outliers
from robuststat.summary.covariance import corr as corr
from robuststat.summary.covariance import cov as cov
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
from robuststat.summary.validity import TunedWeights as TunedWeights
from robuststat.summary.validity import tune_weights as tune_weights

__version__: str
