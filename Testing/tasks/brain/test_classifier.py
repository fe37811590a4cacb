import numpy as np

from MultiModalSegLib.tasks.brain.sequences import Classifier, mistaken


def test_a_scan_is_not_refused_as_the_sequence_that_it_is_most_like():
    always_t1 = np.column_stack([np.zeros((4, 4)), [9, 0, 0, 0]])
    classifier = Classifier(always_t1, centres=np.eye(4), deviations=np.ones((4, 4)))
    like_t1, _, _, like_flair = map(classifier.log_probabilities, np.eye(4))
    assert mistaken({"flair": like_t1}) == {"flair": "t1"}
    assert mistaken({"flair": like_flair}) == {}
