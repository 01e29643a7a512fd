from .core.errors import AmbiguousError as AmbiguousError
from .core.errors import InputError as InputError
from .core.errors import ServiceError as ServiceError
from .core.errors import StoreError as StoreError
from .core.errors import YieldcastError as YieldcastError
