"""Plans a deploy from an assembly, the deployed stack and the live cloud; saves the plan; applies it."""
