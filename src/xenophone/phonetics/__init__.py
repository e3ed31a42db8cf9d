"""IPA phones, phone sets, spelling and G2P."""
