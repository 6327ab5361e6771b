"""Matrices as papers print them."""

import numpy as np
import pandas as pd
import pytest

import jaxfa
from tests.support import NINE, assert_close, holed

CLEAN = holed(NINE[:60]).round(4).rename(columns={"x1": "größe", "x2": "mood, today"})
PLAIN = CLEAN.to_csv(index=False)


MATRIX = [[1, 0.3, -0.4, 0.1], [0.3, 1, 0.5, 0.2], [-0.4, 0.5, 1, 0.25], [0.1, 0.2, 0.25, 1]]
LABELLED = pd.DataFrame(MATRIX, list("abcd"), list("abcd"))
PRINTED = {
    "full": LABELLED.to_csv(),
    "no row labels": LABELLED.to_csv(index=False),
    "named corner": LABELLED.to_csv(index_label="item"),
    "write.table": LABELLED.to_csv(index_label=False, sep=" "),
    "upper": LABELLED.where(~np.tri(4, k=-1, dtype=bool)).to_csv(),
    "lower": "a,b,c,d\n1\n.3,1\n-.4,.5,1\n.1,.2,.25,1\n",
    "row labels only": "a;1\nb;0,3;1\nc;-0,4;0,5;1\nd;0,1;0,2;0,25;1\n",
    "no diagonal": ",a,b,c\nb,.3\nc,-.4,.5\nd,.1,.2,.25\n",
    "apa": "Table 1\nVariable\tM\tSD\t1\t2\t3\n1. a\t3.1\t.9\t\N{EM DASH}\n2. b\t2.2\t1.1\t.30**\t(.81)\n"
    "3. c\t4.0\t.7\t\N{MINUS SIGN}.40**\t.50***\t\N{EM DASH}\n4. d\t3.3\t1.0\t.10\t.20*\t.25*\nNote. *p < .05\n",
    "dashes": "a\t-\nb\t.3\t-\nc\t-.4\t.5\t-\nd\t.1\t.2\t.25\t-\n",
    "bare": "1.00\n .30 1.00\n-.40  .50 1.00\n .10  .20  .25 1.00\n",
    "bare, no diagonal": ".30\n-.40 .50\n.10 .20 .25\n",
}


@pytest.mark.parametrize("way", PRINTED)
def test_a_matrix_as_papers_print_it(saved, way):
    matrix = jaxfa.read(saved(PRINTED[way]), matrix="correlations", n=200)
    assert_close(matrix.matrix, MATRIX, 1e-12)
    assert matrix.variables == (("V1", "V2", "V3", "V4") if way.startswith("bare") else tuple("abcd"))


def test_raw_data_is_no_matrix(saved):
    with pytest.raises(jaxfa.InputError, match="no square or triangle"):
        jaxfa.read(saved(PLAIN), matrix="correlations", n=60)
