"""NEAT's settings for mutation, crossover and speciation."""

from typing import Annotated, Literal, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ranni_datasets.util.files import Document

Activation = Literal["tanh", "sigmoid", "relu"]
ACTIVATIONS = get_args(Activation)
Probability = Annotated[float, Field(ge=0, le=1)]


class NeatConfig(Document):
    max_hidden: int = Field(default=8, ge=1, le=32)
    max_links: int = Field(default=96, ge=4, le=512)
    initial_link_prob: Probability = 1.0  # of each link from an input to an output
    initial_bias: float = Field(default=0, ge=-30, le=30)
    activations: tuple[Activation, ...] = Field(default=ACTIVATIONS, min_length=1)

    # For each weight, bias and response.
    perturb_prob: Probability = 0.5
    perturb_scale: NonNegativeFloat = 0.5
    replace_prob: Probability = 0.02
    max_weight: float = Field(default=30, gt=0, le=1000)
    max_bias: float = Field(default=30, gt=0, le=1000)

    # For each child.
    crossover_prob: Probability = 0.75
    mix_prob: Probability = (
        0.0  # that a direct link which one parent lacks follows the weaker parent
    )
    add_link_prob: Probability = 0.5
    add_node_prob: Probability = 0.2
    delete_link_prob: Probability = 0.1
    delete_node_prob: Probability = 0.02
    toggle_link_prob: Probability = 0.05
    change_activation_prob: Probability = 0.05

    target_species: int = Field(default=10, ge=1, le=100)
    disjoint_coefficient: NonNegativeFloat = 1.0
    weight_coefficient: NonNegativeFloat = 0.1
    initial_threshold: PositiveFloat = 1.0
    stagnation_generations: PositiveInt = 15
    protected_species: PositiveInt = 2  # the best, which never die of stagnation
    elites: NonNegativeInt = 1  # of each species
    survival_share: float = Field(default=0.2, gt=0, le=1)
