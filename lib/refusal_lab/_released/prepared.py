from refusal_lab.exchange.prepared import FOLDER_VARIABLE, PAGE_VARIABLE, Source, once
from refusal_lab.judges.choice import LOCAL_JUDGES, chosen_judge, judged, labels_cover, verdict_column
from refusal_lab.table import first_turns

first_turn = first_turns
