"""What each evaluation's name means, in ``study`` and in ``benchmark``."""

WITHIN, SESSIONS, FORWARD = "within-session", "cross-session", "forward"
SUBJECTS, CURVE = "cross-subject", "learning-curve"
FIXED, SHUFFLED, RANDOM = "fixed-split", "shuffled-folds", "random-splits"

PROTOCOLS = {
    WITHIN: "each run of a session is left out in turn, or each stretch of its one run",
    CURVE: "as within-session, but only the first trials of the others are trained on",
    SESSIONS: "each session is left out in turn",
    FORWARD: "each session is tested on a fit to the earlier ones",
    SUBJECTS: "each subject is left out in turn",
    FIXED: "a competition's own training and test trials",
    SHUFFLED: "five folds of each session's shuffled trials, as in MOABB",
    RANDOM: "ten random splits of all a subject's trials, as in the paper's Figure 6",
}
# In these, a method that can be aligned gets the tested trials without their labels.
ACROSS_RECORDINGS = (SESSIONS, FORWARD, SUBJECTS)
