id: orphan
name: orphan
skill: origami
input: Fold a crane.
criteria: Numbers the folds.
