print("about to fail")
raise ValueError("the ledger does not balance")
