"""Fifteen lifecycle stages, through the real `cdk` and `cdk-settle` commands on the local cloud.

    python -m gauntlet [STAGE...]       all stages, or these
    BREAK=STAGE python -m gauntlet      one stage with its control planted, which must turn it red
    BREAK=all python -m gauntlet        each control in turn

`stages` holds the stories, and `apps` what they deploy. They judge by `readings`, `inventory` and `structure`, which
ask the services' APIs and share no code with the product.
"""
