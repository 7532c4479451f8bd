"""What a shop's reviewers judge: which aspects there are, and which of them a clause is about."""
