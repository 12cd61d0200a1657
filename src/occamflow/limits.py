"""Sizes past which input is refused. All lie well above real use."""

ROWS = 10_000_000
MATRIX_ROWS = 10_000
FILE_BYTES = 2_000_000_000  # of a table, and of a workbook once unpacked
SHEET_CELLS = 50_000_000
MAGNITUDE = 1e100  # of the observed column, and its reciprocal
MODELS = 2_000
PARAMETERS = 200
BASIS_FUNCTIONS = 1_000
STATES = 100  # of a system of differential equations
SOLVER_STEPS = 5_000  # by each method, which is enough for some hundreds of cycles
OPTIONAL_TERMS = 200  # in subsets()
FORMULA_CHARACTERS = 20_000
FORMULA_DEPTH = 100
FORMULA_NODES = 50_000
STUDY_BYTES = 1_000_000
STUDY_DEPTH = 20
STUDY_VALUES = 500_000
ARCHIVE_FILES = 200_000
ARCHIVE_FREE_BYTES = 100_000_000  # any archive may unpack to this,
ARCHIVE_RATIO = 50  # and beyond that to this many times its own size
SWEEP_POINTS = 10_000_000
SWEEP_EVIDENCES = 200_000_000  # points times models
RECOVERY_EVIDENCES = 20_000_000
GROUP_ESTIMATES = 50_000_000  # with `by`: points times models times parameters
KEPT_POSTERIORS = 125_000  # points times models times parameters
POINTWISE_ROWS = 20_000  # whose log likelihoods a fit can hold for every draw
