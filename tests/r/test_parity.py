"""Every public Python name has an R counterpart, or a reason for having none."""

import inspect
import re

import robuststat as rs
from robuststat.r.launcher import package_sources

# Where the counterpart is not rs_ and the name.
COUNTERPARTS = {
    "std": "rs_sd",
    "corr": "rs_cor",
    "lm_fit": "rs_lm",
    "ImpactClipping": "rs_impact_clipping",
    "MadRemoval": "rs_mad_removal",
    "Winsorize": "rs_winsorize",
    "Rule": "rs_rule",
    "StreamingSummary": "rs_stream",
    "OutlierClipper": "rs_clipper",
    "StabilizedRidge": "rs_ridge",
    "GeneralizedRidge": "rs_generalized_ridge",
    "StabilizedKernelRidge": "rs_kernel_ridge",
    "StabilizedElasticNet": "rs_elastic_net",
    "SubsetSelection": "rs_subset",
    "ImpatientRegressor": "rs_impatient",
    "ImpatientClassifier": "rs_impatient_classifier",
    "StructuralRiskMinimizer": "rs_structural_risk",
    "StabilizedSearchCV": "rs_search_cv",
    "stabilized_cv_error": "rs_cv_error",
    "weights.get": "rs_weight_function",
    "weights.WeightFunction": "rs_weight_function",
    "weights.available": "rs_weight_functions",
    "weights.register": "rs_register_weight_function",
    "weights.check": "rs_check_weight_function",
    "weights.from_generator": "rs_weight_from_generator",
    "weights.through_points": "rs_weight_through_points",
    "penalties.get": "rs_penalty",
    "penalties.Penalty": "rs_penalty",
    "penalties.available": "rs_penalties",
    "penalties.register": "rs_register_penalty",
    "penalties.check": "rs_check_penalty",
    "penalties.from_solutions": "rs_prior",
    "datasets.BASELINES": "rs_baselines",
    "datasets.CASES": "rs_cases",
}
RESULTS = """Summary Comparison Fits LinearFit TunedWeights TunedHarshness SparsePath penalties.Prior
    datasets.Problem bounds.BinomialTail bounds.Bound bounds.Damage bounds.Rademacher
    bounds.RidgeError""".split()  # noqa: SIM905
REASONS = {
    **dict.fromkeys(RESULTS, "A result, which in R is a list or a data frame."),
    **dict.fromkeys(
        [f"plot.{name}" for name in rs.plot.__all__], "Draws with Matplotlib; R has its own graphics."
    ),
    **dict.fromkeys(["weights.resolve", "penalties.resolve"], "For the authors of Python estimators."),
    "from_state": "A fit in R is plain data already, for readRDS.",
    "stabilized_scorer": "Serves scikit-learn's scoring argument.",
}


def public_names():
    for name in rs.__all__:
        value = getattr(rs, name)
        if not inspect.ismodule(value):
            yield name
            continue
        for inner in value.__all__:
            member = getattr(value, inner)
            if not (
                inspect.isclass(member) and issubclass(member, Exception)
            ):  # these become condition classes
                yield f"{name}.{inner}"


def test_every_public_name_has_a_counterpart_or_a_reason():
    exports = re.findall(r"^export\((.*)\)", (package_sources() / "NAMESPACE").read_text(), re.M)
    names = set(public_names())
    wanted = {name: COUNTERPARTS.get(name, f"rs_{name.rpartition('.')[2]}") for name in names - set(REASONS)}
    assert sorted(name for name, counterpart in wanted.items() if counterpart not in exports) == []
    assert {*COUNTERPARTS, *REASONS} <= names


def test_versions_agree():
    assert f"\nVersion: {rs.__version__}\n" in (package_sources() / "DESCRIPTION").read_text()
