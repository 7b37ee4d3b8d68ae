"""How to read a file, where it cannot speak for itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class FileOptions(BaseModel):
    """A column is given by its name, or by its number from 1."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    implicit: bool = Field(False, description="Take rows as interactions, such as purchases, not as ratings.")
    where: str | None = Field(None, description='Keep the rows that meet an SQL condition: "Quantity > 0".')
    live: bool = Field(False, description="Take rows without a time as happening now, not as history.")

    user_column: str | None = Field(None, description="The user's column, by name or by number from 1.")
    item_column: str | None = Field(None, description="The item's column.")
    rating_column: str | None = Field(None, description="The rating's column.")
    time_column: str | None = Field(None, description="The time's column, or 'none'.")
    title_column: str | None = Field(None, description="A catalogue's column of titles.")
    categories_column: str | None = Field(None, description="A catalogue's column of categories.")
    tags_column: str | None = Field(None, description="A catalogue's column of tags.")
    hidden_column: str | None = Field(None, description="A catalogue's column that is true for hidden items.")

    header: bool | None = Field(None, description="Whether the file names its columns. Found by itself.")
    separator: str | None = Field(None, min_length=1, description="What separates cells. Found by itself.")
    quotes: bool = Field(True, description='Whether a cell may be wrapped in ".')
    encoding: str = Field("utf-8", description="The text's encoding, such as cp1252 or utf-16.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, to settle 1,250.")
    time_format: str | None = Field(
        None, description="day-first, month-first, spreadsheet, epoch, or a pattern such as %d.%m.%y."
    )
    missing: list[str] | None = Field(None, description="Text that means no value, in place of NA, NULL...")
    label_separator: str | None = Field(
        None, min_length=1, description="What separates categories or tags in a cell. Found by itself."
    )
