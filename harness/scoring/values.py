"""The base types of the JSON objects in a run folder, which may be old, edited or someone else's."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticUseDefault

LARGEST = 10**15  # within it, sums and means of a file's numbers cannot overflow
Count = Annotated[int, Field(gt=-LARGEST, lt=LARGEST)]
Number = Count | Annotated[float, Field(gt=-LARGEST, lt=LARGEST)]  # as written: 4 stays 4, and 4.0 stays 4.0


def or_default(given: Any, validate: Callable[[Any], Any]) -> Any:
    """A validator that gives a malformed field its default. The field must have one."""
    try:
        return validate(given)
    except ValidationError:
        raise PydanticUseDefault from None


_T = TypeVar("_T")
Tolerated = Annotated[_T, WrapValidator(or_default)]  # if it is malformed, it reads as absent


class Value(BaseModel):
    """A JSON object. Nothing is coerced, and fields that this release does not know are kept."""

    model_config = ConfigDict(frozen=True, strict=True, extra="allow", defer_build=True)

    @classmethod
    def read(cls, parsed: dict[str, Any], *, lenient: bool = False) -> Self:
        """The value of freshly parsed JSON. `lenient` is for the validators of types that have such a mode."""
        return cls.model_validate(parsed, context={"lenient": lenient})

    def to_json(self) -> dict[str, Any]:
        """The object to write: the fields that were given, in the order of the class."""
        return self.model_dump(exclude_unset=True)

    def updated(self, **fields: Any) -> Self:
        """A copy with these fields."""
        return self.model_validate(self.to_json() | fields)


class Verbatim(Value):
    """A value that is written exactly as it was given, so that its lines can be compared as bytes.

    Its JSON keeps the order of its keys, and tells an absent field from a null one. Its attributes do not:
    both are None, or empty. Change one with `updated`, never with `model_copy`.
    """

    never_null: ClassVar[tuple[str, ...]] = ()
    _given: dict[str, Any]

    @model_validator(mode="wrap")
    @classmethod
    def _remember(cls, given: Any, validate: Callable[[Any], Self], info: ValidationInfo) -> Self:
        if not isinstance(given, dict):
            return validate(given)
        plain = given if info.context else _plain(given)  # what `read` is given is plain already
        value = validate({name: x for name, x in plain.items() if x is not None or name in cls.never_null})
        value._given = plain
        return value

    def to_json(self) -> dict[str, Any]:
        """The object to write. After `updated`, a field that it had is in its place, and new ones are last."""
        return dict(self._given)

    def has(self, name: str) -> bool:
        """Whether the field is written at all, if only as null."""
        return name in self._given


def _plain(value: Any) -> Any:
    """A copy in JSON's own types: a tuple becomes a list, and a `Value` its object."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value.to_json() if hasattr(value, "to_json") else value  # isinstance is slow on models
