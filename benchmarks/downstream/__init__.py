"""Does continued pre-training give a better model after fine-tuning on few labels?"""
