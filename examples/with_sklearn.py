"""A scikit-learn classifier, through a function."""

from digits import images, labels
from sklearn.linear_model import LogisticRegression

import greedyfool

classifier = LogisticRegression(max_iter=300).fit(images.reshape(len(images), -1) / 255, labels)


def model(batch):
    return classifier.predict_proba(batch.reshape(len(batch), -1) / 255)


print(greedyfool.attack(model, images[0], label=labels[0]))
