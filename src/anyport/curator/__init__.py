"""The context model: it is asked in plain words, and proposes edits for the user to accept."""

from anyport.curator.drafts import Curator, Draft

__all__ = ["Curator", "Draft"]
