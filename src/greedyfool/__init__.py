"""GreedyFool"""
