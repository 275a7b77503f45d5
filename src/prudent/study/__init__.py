"""Working with labelled questions: evaluating quantifiers, calibrating a policy, auditing one."""
