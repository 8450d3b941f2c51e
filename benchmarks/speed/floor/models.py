from django.db import models


class Key(models.Model):
    secret = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return str(self.pk)


class Row(models.Model):
    key = models.ForeignKey(Key, models.CASCADE)
    text = models.TextField()

    def __str__(self) -> str:
        return self.text
