"""`python -m humdinger.agent` is the `humdinger` command."""

from humdinger.agent.main import main

if __name__ == "__main__":
    main()
