from .api.blend import blend as blend, import_run as import_run
from .api.check import check as check
from .api.compare import compare as compare
from .api.explain import explain as explain
from .api.housekeeping import gc as gc, remove as remove, rename as rename
from .api.predict import predict as predict
from .api.project import cache as cache, list_experiments as list_experiments, new as new
from .api.registry import (
    list_models as list_models,
    promote as promote,
    register_model as register_model,
    rollback as rollback,
)
from .api.report import report as report
from .api.rerun import rerun as rerun
from .api.result import load as load
from .api.run import run as run
from .api.runs import list_runs as list_runs, record as record
from .api.score import score as score
from .api.show import show as show
from .api.tune import tune as tune
from .caching.remembering import remember as remember
from .core import devices as devices
from .core.arrays import (
    Array as Array,
    batched as batched,
    concatenate_ranges as concatenate_ranges,
    is_classification as is_classification,
    mean_and_std as mean_and_std,
    take as take,
)
from .core.compiling import jit as jit
from .core.component import (
    Amount as Amount,
    Component as Component,
    Count as Count,
    Share as Share,
    learnt as learnt,
)
from .core.context import current as current
from .core.data import (
    Data as Data,
    PredictFunction as PredictFunction,
    Truth as Truth,
    Unlabelled as Unlabelled,
)
from .core.errors import (
    InputError as InputError,
    XpError as XpError,
    import_extra as import_extra,
    listed as listed,
)
from .core.experiment import Experiment as Experiment, register as register
from .core.files import atomic as atomic
from .core.progress import show_progress as show_progress
from .ensemble.blender import (
    Blender as Blender,
    Objective as Objective,
    WeightedBlender as WeightedBlender,
)
from .ensemble.blenders import (
    FixedWeights as FixedWeights,
    Greedy as Greedy,
    Mean as Mean,
    OptimisedWeights as OptimisedWeights,
    RankAverage as RankAverage,
    Stacking as Stacking,
)
from .ensemble.pooling import PooledOdds as PooledOdds
from .ensemble.pseudo_labels import PseudoLabels as PseudoLabels
from .ensemble.steady import SteadyStacking as SteadyStacking, SteadyWeights as SteadyWeights
from .evaluation import plots as plots
from .evaluation.metrics import (
    GroupMetric as GroupMetric,
    MeanMetric as MeanMetric,
    Metric as Metric,
    find_metric as find_metric,
    metric as metric,
    ndcg as ndcg,
)
from .features.blocks import Blocks as Blocks
from .features.categories import Counts as Counts, GroupAggregates as GroupAggregates
from .features.chain import Chain as Chain
from .features.codes import CodedColumns as CodedColumns, CodeStatistics as CodeStatistics
from .features.columns import Columns as Columns
from .features.combinations import Combinations as Combinations
from .features.dates import Dates as Dates
from .features.free_text import Topics as Topics, Words as Words
from .features.kinds import (
    AssumedLabelFree as AssumedLabelFree,
    Augmentation as Augmentation,
    CrossFitted as CrossFitted,
    FeatureSet as FeatureSet,
    LabelFree as LabelFree,
)
from .features.lags import Lags as Lags
from .features.matrices import CodedMatrix as CodedMatrix, FilledMatrix as FilledMatrix
from .features.missing import Missing as Missing
from .features.pictures import ImageMeasures as ImageMeasures, ImageStates as ImageStates
from .features.pretrained_text import SentenceVectors as SentenceVectors, TextStates as TextStates
from .features.roles import side_table as side_table
from .features.sequences import Sequences as Sequences
from .features.target_encoding import TargetEncoding as TargetEncoding
from .io.cautions import NoHeader as NoHeader, option as option
from .io.cells import (
    is_missing as is_missing,
    refuse_first as refuse_first,
    to_booleans as to_booleans,
    to_groups as to_groups,
    to_ids as to_ids,
    to_moments as to_moments,
    to_numbers as to_numbers,
)
from .io.joins import join_rows as join_rows
from .io.names import find_column as find_column, match_name as match_name
from .io.paths import (
    find_file as find_file,
    find_sample as find_sample,
    find_table as find_table,
    open_text as open_text,
    require_file as require_file,
    tables_in as tables_in,
)
from .io.tables import (
    count_columns as count_columns,
    read_lines as read_lines,
    read_table as read_table,
    stream_table as stream_table,
)
from .models.boosting.catboost import CatBoost as CatBoost
from .models.boosting.lightgbm import LightGBM as LightGBM
from .models.boosting.xgboost import XGBoost as XGBoost
from .models.fine_tuner import FineTuner as FineTuner, FrozenBackbone as FrozenBackbone
from .models.model import Model as Model, mean_importances as mean_importances
from .models.network import Network as Network
from .models.torch_module import TorchModule as TorchModule
from .models.trainer import Examples as Examples, Trainer as Trainer
from .tasks.classes import Classes as Classes
from .tasks.image_table import ImageTable as ImageTable
from .tasks.ordinal import Ordinal as Ordinal
from .tasks.ranking import Grades as Grades, Ranking as Ranking
from .tasks.summaries import Member as Member
from .tasks.table import Table as Table
from .tasks.target import Rule as Rule, Target as Target, Values as Values
from .tasks.task import Task as Task
from .text import bags as bags
from .text.encoder import SentenceEncoder as SentenceEncoder
from .text.word_vectors import WordVectors as WordVectors
from .tracking.ui import ui as ui
from .tuning.space import FloatRange as FloatRange, IntRange as IntRange
from .usercode.inputs.hooks import unheard as unheard
