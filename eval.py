"""python eval.py --model=arm|receiver|cvrnn|players|classifier|value|trajectory [flags]

Add --help after --model to list the flags.
"""

from arm_jax.core.cli.command import parse_model

if __name__ == "__main__":
    action_models, possession_models = ["arm", "receiver", "value"], ["cvrnn", "players", "classifier", "trajectory"]
    model, argv = parse_model(__doc__, action_models + possession_models)
    if model in action_models:
        from arm_jax.cli.commands import main
    else:
        from pcm_jax.cli.commands import main
    main(["eval", *argv])
