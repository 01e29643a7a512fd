"""The five networks of the farm-scale method, and the one loop that trains them."""

from yieldcast.core.errors import InputError
from yieldcast.models import deep

if not deep.installed():
    raise InputError(deep.HOW)
