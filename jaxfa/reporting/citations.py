"""The sources of the methods that a paragraph names."""

import re

# From the words for a method, as a pattern, to its authors, its year and where it was published.
SOURCES = {
    r"polychoric correlations": ("Olsson", 1979, "Psychometrika, 44, 443-460"),
    r"full-information maximum likelihood": ("Enders & Bandalos", 2001, "Structural Equation Modeling, 8, 430-457"),
    r"Parallel analysis": ("Horn", 1965, "Psychometrika, 30, 179-185"),
    r"minimum residual": ("Harman & Jones", 1966, "Psychometrika, 31, 351-368"),
    r"(?<=factors by )maximum likelihood": ("Jöreskog", 1967, "Psychometrika, 32, 443-482"),
    r"confirmatory model": ("Jöreskog", 1969, "Psychometrika, 34, 183-202"),
    r"diagonally weighted least squares": ("Flora & Curran", 2004, "Psychological Methods, 9, 466-491"),
    r"(?<= )(?:oblimin|quartimin)": ("Jennrich & Sampson", 1966, "Psychometrika, 31, 313-323"),
    r"(?<= )varimax": ("Kaiser", 1958, "Psychometrika, 23, 187-200"),
    r"promax": ("Hendrickson & White", 1964, "British Journal of Statistical Psychology, 17, 65-70"),
    r"(?<= )(?:geomin|target|infomax)": ("Browne", 2001, "Multivariate Behavioral Research, 36, 111-150"),
    r"cf-\w+|crawford-ferguson|equamax|parsimax": ("Crawford & Ferguson", 1970, "Psychometrika, 35, 321-332"),
    r"bi-(?:geomin|quartimin)": ("Jennrich & Bentler", 2012, "Psychometrika, 77, 442-454"),
    r"Satorra-Bentler scaled": ("Satorra & Bentler", 1994, "In Latent variables analysis (pp. 399-419). Sage"),
    r"Yuan-Bentler scaled": ("Yuan & Bentler", 2000, "Sociological Methodology, 30, 165-200"),
    r"scaled and shifted": ("Asparouhov & Muthén", 2010, "Simple second order chi-square correction. Mplus appendix"),
    r"CFI": ("Bentler", 1990, "Psychological Bulletin, 107, 238-246"),
    r"RMSEA": ("Browne & Cudeck", 1992, "Sociological Methods & Research, 21, 230-258"),
    r"SRMR": ("Hu & Bentler", 1999, "Structural Equation Modeling, 6, 1-55"),
    r"robust forms for ordinal items": ("Savalei", 2021, "Multivariate Behavioral Research, 56, 390-407"),
    r"robust forms for incomplete data": ("Zhang & Savalei", 2023, "Psychological Methods, 28, 263-283"),
    r"robust forms for non-normal data": (
        "Brosseau-Liard & Savalei",
        2014,
        "Multivariate Behavioral Research, 49, 460-470",
    ),
    r"bootstrap": ("Efron & Tibshirani", 1993, "An introduction to the bootstrap. Chapman & Hall"),
    r"simulation and extrapolation": (
        "Cook & Stefanski",
        1994,
        "Journal of the American Statistical Association, 89, 1314-1328",
    ),
    r"by alpha": ("Cronbach", 1951, "Psychometrika, 16, 297-334"),
    r"omega": ("McDonald", 1999, "Test theory: A unified treatment. Erlbaum"),
    r"of the observed sum": ("Green & Yang", 2009, "Psychometrika, 74, 155-167"),
    r"average variance extracted": ("Fornell & Larcker", 1981, "Journal of Marketing Research, 18, 39-50"),
    r"heterotrait-monotrait ratio": (
        "Roemer, Schuberth & Henseler",
        2021,
        "Industrial Management & Data Systems, 121, 2637-2650",
    ),
    r"measurement invariance": ("Meredith", 1993, "Psychometrika, 58, 525-543"),
    r"thresholds before the loadings": ("Wu & Estabrook", 2016, "Psychometrika, 81, 1014-1045"),
    r"permutation tests": ("Jorgensen, Kite, Chen & Short", 2018, "Psychological Methods, 23, 708-728"),
    r"standard errors allow for it": ("Asparouhov & Muthén", 2009, "Structural Equation Modeling, 16, 397-438"),
    r"changes in the indices": ("Chen", 2007, "Structural Equation Modeling, 14, 464-504"),
}


def cited(paragraph: str) -> tuple[str, list[str]]:
    """The paragraph with a citation at each method's first mention, and the list of its references.

    >>> cited("Parallel analysis (1,000 draws) chose promax.")[0]
    'Parallel analysis (Horn, 1965; 1,000 draws) chose promax (Hendrickson & White, 1964).'
    """
    mentions = [
        (found, source) for words, source in SOURCES.items() if (found := re.search(rf"\b(?:{words})\b", paragraph))
    ]
    for found, (authors, year, _) in sorted(mentions, key=lambda mention: -mention[0].end()):
        rest = paragraph[found.end() :]
        rest = f"; {rest[2:]}" if rest.startswith(" (") else f"){rest}"
        paragraph = f"{paragraph[: found.end()]} ({authors}, {year}{rest}"
    return paragraph, sorted(f"{authors} ({year}). {where}." for _, (authors, year, where) in mentions)
