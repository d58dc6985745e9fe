"""Wikipedia's language prefixes. A list is needed to tell `[[De:Haus]]` from `[[Re:Zero]]`."""

_CODES = """
    aa ab ace ady af ak als alt am ami an ang anp ar arc ary arz as ast atj av avk awa ay az azb
    ba ban bar bcl be bg bh bi bjn blk bm bn bo bpy br bs bug bxr ca cdo ce ceb ch cho chr chy
    ckb co cr crh cs csb cu cv cy da dag de din diq dsb dty dv dz ee el eml en eo es et eu ext
    fa ff fi fj fo fr frp frr fur fy ga gag gan gcr gd gl glk gn gom gor got gsw gu guc gur guw
    gv ha hak haw he hi hif ho hr hsb ht hu hy hyw hz ia id ie ig ii ik ilo inh io is it iu ja
    jam jbo jv ka kaa kab kbd kbp kcg kg ki kj kk kl km kn ko koi kr krc ks ksh ku kv kw ky la
    lad lb lbe lez lfn lg li lij lld lmo ln lo lrc lt ltg lv lzh mad mai mdf mg mh mhr mi min mk
    ml mn mni mnw mo mr mrj ms mt mus mwl my myv mzn na nah nan nap nb nds ne new ng nia nl nn
    no nov nqo nrm nso nv ny oc olo om or os pa pag pam pap pcd pcm pdc pfl pi pih pl pms pnb
    pnt ps pt pwn qu rm rmy rn ro ru rue rup rw sa sah sat sc scn sco sd se sg sgs sh shi shn si
    simple sk skr sl sm smn sn so sq sr srn ss st stq su sv sw szl szy ta tay tcy te tet tg th
    ti tk tl tn to tpi tr trv ts tt tum tw ty tyv udm ug uk ur uz ve vec vep vi vls vo vro wa
    war wo wuu xal xh xmf yi yo yue za zea zh zu bat-smg be-tarask be-x-old cbk-zam fiu-vro
    map-bms nds-nl roa-rup roa-tara zh-classical zh-min-nan zh-yue
"""
LANGUAGE_CODES = frozenset(_CODES.split())
