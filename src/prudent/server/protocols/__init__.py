"""From a request to a belief and changes to the policy, and from an answer to a reply."""
