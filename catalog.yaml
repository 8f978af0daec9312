# Marks this folder as a workspace, and pins datasets to revisions. The data lives in .ranni/.
datasets: {}
