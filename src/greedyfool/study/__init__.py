"""The paper's experiment with people: how visible is each change?"""
