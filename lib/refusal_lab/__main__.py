"""`python -m refusal_lab` is the `refusal-lab` command."""

from refusal_lab.commands.cli import main

if __name__ == "__main__":
    main()
