"""Tests of the model card's stored form."""

import json
from pathlib import Path

import pytest

from models.ensemble.schemas import ModelCard

RELEASE_RESPONSES = Path(__file__).parents[2] / "app/release/v0_1/responses.json"


@pytest.mark.parametrize("path", ["/v1/models/1", "/v1/models/2"])
@pytest.mark.parametrize("later_fields", [{}, {"options": {"seed": 7}, "retrained_from": None}])
def test_model_card_round_trips_release_card(path, later_fields):
    stored = json.loads(RELEASE_RESPONSES.read_text())[path]["card"] | later_fields
    assert ModelCard.model_validate(stored).model_dump(mode="json") == stored
