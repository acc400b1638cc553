"""Tables as people save them: files to cells of text, text to values, and samples back again."""
