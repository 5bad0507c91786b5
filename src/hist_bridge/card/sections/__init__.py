"""A card's facts as items of Markdown, for the budget to choose from."""
