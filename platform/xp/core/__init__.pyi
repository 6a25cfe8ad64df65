from . import devices as devices
from .arrays import (
    Array as Array,
    as_columns as as_columns,
    is_classification as is_classification,
    take as take,
)
from .component import (
    Amount as Amount,
    Component as Component,
    Count as Count,
    Share as Share,
    learnt as learnt,
)
from .context import Report as Report, current as current, using as using
from .data import (
    Data as Data,
    PredictFunction as PredictFunction,
    Truth as Truth,
    Unlabelled as Unlabelled,
    positions as positions,
)
from .errors import (
    InputError as InputError,
    XpError as XpError,
    import_extra as import_extra,
    listed as listed,
    unknown as unknown,
)
from .passwords import without_passwords as without_passwords
